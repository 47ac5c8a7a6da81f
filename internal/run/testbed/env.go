package testbed

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/skewproxy/skewproxy/internal/proxy/certs"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// trustFiles gives the file for each variable that makes a client trust the run's CA.
var trustFiles = map[string]string{
	"SKEWPROXY_CA_FILE": "ca.pem", "NODE_EXTRA_CA_CERTS": "node.pem", "SSL_CERT_FILE": "bundle.pem",
}

// systemBundles are where systems keep their roots, which SSL_CERT_FILE replaces.
var systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"}

// makeAuthority writes the run's CA, in front of what each variable made the client trust before.
func (s *Testbed) makeAuthority() (err error) {
	if s.ca != nil {
		return nil
	}
	if s.ca, err = certs.New(); err != nil {
		return err
	}
	if s.caDir, err = os.MkdirTemp("", "skewproxy-ca-"); err != nil {
		return err
	}
	before := map[string][]string{
		"NODE_EXTRA_CA_CERTS": {os.Getenv("NODE_EXTRA_CA_CERTS")},
		"SSL_CERT_FILE":       append([]string{os.Getenv("SSL_CERT_FILE")}, systemBundles...),
	}
	for name, file := range trustFiles {
		if err := os.WriteFile(filepath.Join(s.caDir, file), append(s.ca.PEM(), firstFile(before[name])...), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func firstFile(paths []string) []byte {
	for _, path := range paths {
		if data, err := settings.ReadFile(path, certs.MaxBundle); err == nil {
			return data
		}
	}
	return nil
}

// Env returns the variables that a client is given, with the scenario's own.
func (s *Testbed) Env(client int) (map[string]string, error) {
	given := s.given(client)
	env := maps.Clone(given)
	for _, name := range slices.Sorted(maps.Keys(s.Scenario.Env)) {
		value, err := expand(s.Scenario.Env[name], given)
		if err != nil {
			return nil, fmt.Errorf("%s: env.%s: %w", s.Scenario.Name, name, err)
		}
		env[name] = value
	}
	return env, nil
}

func (s *Testbed) given(client int) map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	env := map[string]string{"SKEWPROXY_ENTITY": s.Scenario.Entity, "SKEWPROXY_CLIENT": strconv.Itoa(client)}
	for _, p := range s.proxies {
		if p.Running == nil {
			continue
		}
		env[p.Spec.Variable()] = p.Running.Addr(client)
		env["SKEWPROXY_ADDR"] = cmp.Or(env["SKEWPROXY_ADDR"], p.Running.Addr(client))
		for name, value := range p.Running.Env(client) {
			env[name] = mergeValues(env[name], value)
		}
	}
	s.addDefaults(env)
	if s.ca != nil {
		for name, file := range trustFiles {
			env[name] = filepath.Join(s.caDir, file)
		}
	}
	return env
}

// mergeValues lets the first proxy's value stand. A connection string gains the keys that it lacks.
func mergeValues(first, later string) string {
	if !strings.Contains(first, ";") {
		return cmp.Or(first, later)
	}
	for pair := range strings.SplitSeq(later, ";") {
		if key, _, ok := strings.Cut(pair, "="); ok && !strings.Contains(";"+first, ";"+key+"=") {
			first = strings.TrimSuffix(first, ";") + ";" + pair
		}
	}
	return first
}

var variable = regexp.MustCompile(`\$\{([A-Z_][A-Z0-9_]*)\}`)

// expand fills in ${NAME} from what the client is given, or else from our own
// environment. The name of a given variable alone stands for its value.
func expand(text string, given map[string]string) (_ string, err error) {
	if value, ok := given[strings.TrimPrefix(text, "$")]; ok {
		return value, nil
	}
	text = variable.ReplaceAllStringFunc(text, func(reference string) string {
		name := reference[2 : len(reference)-1]
		value, ok := given[name]
		if !ok {
			value, ok = os.LookupEnv(name)
		}
		if !ok {
			err = fmt.Errorf("there is no variable %s; %s", name, settings.Suggest(name, slices.Sorted(maps.Keys(given))))
		}
		return value
	})
	return text, err
}
