package budget

import (
	"testing"

	"pgregory.net/rapid"
)

type holder struct{ account *Account }

func (h holder) Account() *Account { return h.account }

func TestTheBudgetIsTheSumOfTheOpenShares(t *testing.T) {
	const limit = 1000
	rapid.Check(t, func(t *rapid.T) {
		b, refusals := New(limit), 0
		var accounts [3]*Account
		var shares [3]Share
		var sizes [3]int
		open := func(i int) {
			accounts[i] = b.Open(func(error) { refusals++ })
			shares[i], sizes[i] = ShareOf(holder{accounts[i]}), 0
		}
		for i := range accounts {
			open(i)
		}
		for range 50 {
			i, size := rapid.IntRange(0, 2).Draw(t, "share"), rapid.IntRange(0, limit).Draw(t, "size")
			after, before, shrinks := b.Used()-sizes[i]+size, refusals, size <= sizes[i]
			var given, want bool
			switch rapid.SampledFrom([]string{"need", "spare", "close"}).Draw(t, "step") {
			case "need":
				given, want = shares[i].Resize(size) == nil, after <= limit
				if !want {
					before++
				}
			case "spare":
				given, want = shares[i].ResizeIfSpare(size), shrinks || after <= limit/2
			default:
				accounts[i].Close()
				_ = shares[i].Resize(size) // a goroutine that outlives its connection takes nothing
				open(i)
			}
			if given {
				sizes[i] = size
			}
			if given != want || refusals != before || b.Used() != sizes[0]+sizes[1]+sizes[2] {
				t.Fatalf("given %v, want %v; %d refusals, want %d; %d used by %v", given, want, refusals, before, b.Used(), sizes)
			}
		}
	})
}
