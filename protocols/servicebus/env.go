package servicebus

import (
	"net"
	"os"
	"slices"
	"strings"
)

// emulatorFlag makes an SDK speak plain AMQP in place of TLS.
const emulatorFlag = "UseDevelopmentEmulator=true"

// Env gives connection strings that lead to the proxy. A user's own string for a
// real namespace is left alone, because its tokens must name that namespace: such
// a client reaches the proxy through its SDK's custom endpoint.
func (r *relay) Env() map[string]string {
	upstream := r.Hop.Upstream()
	key := []string{"SharedAccessKeyName=RootManageSharedAccessKey", "SharedAccessKey=SAS_KEY_VALUE"}
	if secret, ok := upstream.URL.User.Password(); ok {
		key = []string{"SharedAccessKeyName=" + upstream.URL.User.Username(), "SharedAccessKey=" + secret}
	}
	env := map[string]string{}
	for _, name := range []string{"SERVICEBUS_CONNECTION_STRING", "EVENTHUB_CONNECTION_STRING"} {
		own := strings.FieldsFunc(os.Getenv(name), func(c rune) bool { return c == ';' })
		switch {
		case upstream.Local != nil || len(own) == 0:
			env[name] = r.connectionString(key)
		case slices.ContainsFunc(own, isEmulatorFlag):
			env[name] = r.connectionString(slices.DeleteFunc(own, func(part string) bool {
				return isEmulatorFlag(part) || strings.HasPrefix(strings.ToLower(strings.TrimSpace(part)), "endpoint=")
			}))
		}
	}
	return env
}

func isEmulatorFlag(part string) bool {
	return strings.EqualFold(strings.TrimSpace(part), emulatorFlag)
}

func (r *relay) connectionString(key []string) string {
	host, port, _ := net.SplitHostPort(r.Hop.Addr())
	if host == "127.0.0.1" || net.ParseIP(host).IsUnspecified() {
		host = "localhost" // some SDKs take the emulator flag for no other host
	}
	endpoint := net.JoinHostPort(host, port)
	if !r.Hop.TLS() {
		key = append(slices.Clip(key), emulatorFlag)
	} else {
		endpoint = strings.TrimSuffix(endpoint, ":5671") // older SDKs take no port
	}
	return "Endpoint=sb://" + endpoint + ";" + strings.Join(key, ";")
}
