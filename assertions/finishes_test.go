package assertions

import (
	"testing"

	"github.com/skewproxy/skewproxy/wire"
)

func TestFinishes(t *testing.T) {
	start, due := happens(wire.Started), at(60*s, happens(wire.Due))
	delayed := at(50*s, request(wire.Publish), acted(wire.Action{Delay: 5 * s}))
	tell(t, &finishes{}, []story{
		{"it exits", history{start, at(5*s, happens(wire.Exited))}, Pass, ""},
		{"it is still running", history{start, due}, Fail, "Client 0 was still running after 60.0s"},
		{"one of two is", history{start, at(0, start, byClient(1)), at(5*s, happens(wire.Exited)), due}, Fail, "Client 1"},
		{"a fault still keeps it waiting", history{start, delayed, due}, Inconclusive, "Lengthen"},
		{"that delay is over", history{start, delayed, at(55*s, released(2)), due}, Fail, ""},
		{"it was stopped early", history{start, at(5*s, happens(wire.Stopping))}, Inconclusive, ""},
	})
}

func TestClientExit(t *testing.T) {
	tell(t, &clientExit{}, []story{
		{"it succeeds", history{happens(wire.Started), happens(wire.Exited)}, Pass, ""},
		{"it is stopped", history{happens(wire.Started), happens(wire.Stopping)}, Pass, ""},
		{"it crashes", history{happens(wire.Started), {Kind: wire.Exited, Status: "exit status 1"}}, Fail, "exit status 1"},
	})
}
