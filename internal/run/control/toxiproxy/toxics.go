package toxiproxy

import (
	"bytes"
	"cmp"
	"io"
	"reflect"
	"slices"

	"github.com/Shopify/toxiproxy/v2/stream"
	toxi "github.com/Shopify/toxiproxy/v2/toxics"

	"github.com/skewproxy/skewproxy/internal/proxy/toxics"
)

type toxic = toxi.ToxicWrapper

// key names a toxic in its set, apart from the faults of a scenario.
func key(t *toxic) string { return "toxiproxy:" + t.Name }

func settingsOf(t *toxic) toxics.Toxic {
	return toxics.Toxic{Direction: t.Direction, Toxicity: float64(t.Toxicity), Attributes: t.Toxic}
}

func (p *record) findToxic(name string) *toxic {
	if i := slices.IndexFunc(p.Toxics, func(t *toxic) bool { return t.Name == name }); i >= 0 {
		return p.Toxics[i]
	}
	return nil
}

func (p *record) addToxic(body io.Reader) (*toxic, error) {
	var seen bytes.Buffer
	t := &toxic{Stream: "downstream", Toxicity: 1, Toxic: new(toxi.NoopToxic)}
	err := decode(io.TeeReader(body, &seen), t)
	if err != nil {
		return nil, err
	}
	if t.Direction, err = stream.ParseDirection(t.Stream); err != nil {
		return nil, errStream
	}
	if toxi.New(t) == nil {
		return nil, errToxicType
	}
	if t.Name = cmp.Or(t.Name, t.Type+"_"+t.Stream); p.findToxic(t.Name) != nil {
		return nil, errToxicExists
	}
	if err := decode(&seen, &struct {
		Attributes any `json:"attributes"`
	}{t.Toxic}); err != nil {
		return nil, err
	}
	if err := p.hop.Toxics().Add(key(t), settingsOf(t)); err != nil {
		return nil, badBody(err)
	}
	p.Toxics = append(p.Toxics, t)
	slices.SortStableFunc(p.Toxics, func(a, b *toxic) int { return cmp.Compare(a.Direction, b.Direction) })
	return t, nil
}

// updateToxic keeps the good attributes of a body that also has a bad one, as Toxiproxy does.
func updateToxic(c call) (any, error) {
	next := *c.toxic
	attributes := reflect.New(reflect.TypeOf(next.Toxic).Elem())
	attributes.Elem().Set(reflect.ValueOf(next.Toxic).Elem())
	next.Toxic = attributes.Interface().(toxi.Toxic)
	input := struct {
		Attributes any     `json:"attributes"`
		Toxicity   float32 `json:"toxicity"`
	}{next.Toxic, next.Toxicity}
	malformed := decode(c.body, &input)
	if malformed == nil {
		next.Toxicity = input.Toxicity
	}
	refused := c.proxy.hop.Toxics().Update(key(&next), settingsOf(&next))
	if refused == nil {
		*c.toxic = next
	}
	return c.toxic, cmp.Or(malformed, badBody(refused))
}

func (p *record) removeToxic(t *toxic) {
	_ = p.hop.Toxics().Remove(key(t)) // nobody else removes it
	p.Toxics = slices.DeleteFunc(p.Toxics, func(other *toxic) bool { return other == t })
}

func (p *record) clearToxics() {
	for len(p.Toxics) > 0 {
		p.removeToxic(p.Toxics[0])
	}
}
