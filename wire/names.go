package wire

import (
	"fmt"
	"slices"
)

func name[T ~uint8](names []string, v T) string {
	if int(v) < len(names) {
		return names[v]
	}
	return fmt.Sprint(uint8(v))
}

func parse[T ~uint8](names []string, v *T, text []byte) error {
	i := slices.Index(names, string(text))
	if i < 0 {
		return fmt.Errorf("unknown %T %q", *v, text)
	}
	*v = T(i)
	return nil
}

func (k Kind) String() string { return name(kindNames, k) }

// MarshalText writes the name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads a name.
func (k *Kind) UnmarshalText(text []byte) error { return parse(kindNames, k, text) }

func (o Op) String() string { return name(opNames, o) }

// MarshalText writes the name.
func (o Op) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads a name.
func (o *Op) UnmarshalText(text []byte) error { return parse(opNames, o, text) }

func (s Side) String() string { return name(sideNames, s) }

// MarshalText writes the name.
func (s Side) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a name.
func (s *Side) UnmarshalText(text []byte) error { return parse(sideNames, s, text) }

func (v Verb) String() string { return name(verbNames, v) }

// MarshalText writes the name.
func (v Verb) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads a name.
func (v *Verb) UnmarshalText(text []byte) error { return parse(verbNames, v, text) }

func (o Outcome) String() string { return name(outcomeNames, o) }

// MarshalText writes the name.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads a name.
func (o *Outcome) UnmarshalText(text []byte) error { return parse(outcomeNames, o, text) }

func (s Scope) String() string { return name(scopeNames, s) }

// MarshalText writes the name.
func (s Scope) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a name.
func (s *Scope) UnmarshalText(text []byte) error { return parse(scopeNames, s, text) }

func (h How) String() string { return name(howNames, h) }

// MarshalText writes the name.
func (h How) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads a name.
func (h *How) UnmarshalText(text []byte) error { return parse(howNames, h, text) }

func (r Refusal) String() string { return name(refusalNames, r) }

// MarshalText writes the name.
func (r Refusal) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a name.
func (r *Refusal) UnmarshalText(text []byte) error { return parse(refusalNames, r, text) }

// Choices lists the names that a scenario may use.
func (Op) Choices() []string { return slices.Clone(opNames[1:]) }

// Choices lists the names that a scenario may use.
func (Side) Choices() []string { return slices.Clone(sideNames[1:]) }

// Choices lists the names that a scenario may use.
func (How) Choices() []string { return slices.Clone(howNames[1:]) }

// Choices lists the names that a scenario may use.
func (Outcome) Choices() []string { return slices.Clone(outcomeNames[1:]) }

// Choices lists the names that a scenario may use.
func (Scope) Choices() []string { return slices.Clone(scopeNames[1:]) }
