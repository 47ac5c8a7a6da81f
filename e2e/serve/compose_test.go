package serve

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

type service struct {
	Image   string
	Command []string
	Ports   []struct {
		HostIP string `json:"host_ip"`
		Target json.Number
	}
}

func compose(t *testing.T, profile string) map[string]service {
	var project struct{ Services map[string]service }
	out := execute(t, harness.Path(), harness.Tool(t, "docker-compose"), "--profile", profile, "config", "--format", "json")
	must(t, json.Unmarshal([]byte(out), &project))
	return project.Services
}

var exposed = regexp.MustCompile(`0\.0\.0\.0:(\d+)$`)

// localArgs turns a container's command into one for this machine, with local
// brokers and free loopback ports. It checks that each address leads somewhere.
func localArgs(t *testing.T, services map[string]service, proxy service) (args []string) {
	var published []string
	for _, port := range proxy.Ports {
		if published = append(published, port.Target.String()); port.HostIP != "127.0.0.1" {
			t.Errorf("port %s is published on %q", port.Target, port.HostIP)
		}
	}
	for i := 1; i < len(proxy.Command); i++ {
		switch arg := proxy.Command[i]; {
		case arg == "--upstream":
			i++
			addr := proxy.Command[i]
			if host := addr[strings.Index(addr, "=")+1 : strings.Index(addr, ":")]; services[host].Image == "" || len(services[host].Ports) > 0 {
				t.Errorf("%s is no service, or is published itself", host)
			}
		case exposed.MatchString(arg):
			if !slices.Contains(published, exposed.FindStringSubmatch(arg)[1]) {
				t.Errorf("%s is not published", arg)
			}
			args = append(args, exposed.ReplaceAllString(arg, "127.0.0.1:0"))
		default:
			args = append(args, strings.NewReplacer("/scenarios", harness.Path("configs", "compose"), "/out", t.TempDir()).Replace(arg))
		}
	}
	return args
}

// client starts a program with the server's variables, until stop is called.
func (s *server) client(t *testing.T, program, args string) (stop func()) {
	cmd := exec.CommandContext(t.Context(), program, words(args)...)
	cmd.Env = os.Environ()
	for name, value := range s.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	must(t, cmd.Start())
	return func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }
}

// TestComposeProfiles takes each profile through two tests on one server: a
// fragile client, a reset, and then a sound one. The exit code covers both.
func TestComposeProfiles(t *testing.T) {
	t.Parallel()
	const queue, drained = "--role consume --option visibility=3s", "{op: settle, outcome: complete, messages: 3}"
	for profile, c := range map[string]struct{ set, driver, args, flaw, finding, done string }{
		"servicebus": {"lock=6s", "servicebus", "--role consume --count 1 --handler 7s", "flaw=trusts-clock", "lock-renewal", "{op: settle}"},
		"kafka":      {"ports=19093..19593", "franz", "--role produce --count 1", "idempotent=false", "no-duplicates", "{op: publish}"},
		"azurite":    {"max=2", "azqueue", queue, "strategy=skips-seen", "redelivery-loop", drained},
		"sqs":        {"max=2", "sqs", queue, "strategy=skips-seen", "redelivery-loop", drained},
		"rabbitmq":   {"after=6s", "amqp091", "--role consume", "flaw=subscribes-once", "idle-hang", "{op: settle, messages: 3}"},
	} {
		t.Run(profile, func(t *testing.T) {
			t.Parallel()
			services, driver := compose(t, profile), harness.GoDriver(t, c.driver)
			s := serve(t, append(localArgs(t, services, services[profile+"-proxy"]), "--set", c.set)...)

			stop := s.client(t, driver, c.args+" --option "+c.flaw)
			if c.finding == "no-duplicates" { // it decides only at the finish
				s.ctl(t, "wait", "--timeout", "1m", c.done).Passes(t)
			} else {
				eventually(t, "the fragile client to fail", func() bool {
					return strings.Contains(s.Call(t, "GET", "/v1/assertions", ""), `"verdict":"fail"`)
				})
			}
			verdict := s.ctl(t, "finish")
			verdict.Exits(t, 1)
			contains(t, verdict.Output, c.finding)
			stop()

			s.ctl(t, "reset").Passes(t)
			defer s.client(t, driver, c.args)()
			s.ctl(t, "wait", "--timeout", "1m", c.done).Passes(t)
			if code := s.Stop(t); code != 1 {
				t.Fatalf("exit %d\n%s", code, s.Output())
			}
			contains(t, s.Output(), "PASS  test 2")
		})
	}
}

func TestTheActionsExampleLints(t *testing.T) {
	t.Parallel()
	execute(t, harness.Path(), harness.Tool(t, "actionlint"), "docs/guides/github-actions.yml")
}
