package amqprelay

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestATableActsAsAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var got table
		want := map[uint32]*delivery{}
		for _, n := range rapid.SliceOfN(rapid.Uint32Range(0, 99), 0, 200).Draw(t, "steps") {
			id := n/2 - 20 // across the wrap
			if n%2 == 0 || want[id] == nil {
				want[id] = &delivery{receiverID: id}
				got.put(want[id])
			} else {
				got.remove(want[id])
				delete(want, id)
			}
		}
		if all := slices.Collect(got.all()); len(all) != len(want) || got.len != len(want) {
			t.Fatalf("it yields %d and counts %d, want %d", len(all), got.len, len(want))
		}
		for n := range uint32(50) {
			if got.get(n-20) != want[n-20] {
				t.Fatalf("wrong delivery for %d", n-20)
			}
		}
	})
}
