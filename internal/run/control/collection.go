package control

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"

	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/run/testbed"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// Fault is a fault as /v1 shows it.
type Fault struct {
	report.Fault
	// Spec has the keys that it would have in a scenario.
	Spec map[string]any `json:"spec"`
}

// Assertion is an assertion as /v1 shows it.
type Assertion struct {
	report.Assertion
	Spec map[string]any `json:"spec"`
}

// collection is the routes of the faults or of the assertions. S is what a body
// is parsed into, and V what is shown.
type collection[S, V any] struct {
	noun    string
	parse   func(*scenario.Scenario, settings.Value) (S, error)
	nameOf  func(*S) *string
	list    func() (names []string, views []V)
	add     func(S) (name string, err error)
	replace func(S) error
	remove  func(name string) error
	live    *testbed.Live
}

func (s *Server) faults() collection[scenario.Fault, Fault] {
	return collection[scenario.Fault, Fault]{
		noun: "fault", live: s.live, parse: (*scenario.Scenario).ParseFault,
		nameOf: func(f *scenario.Fault) *string { return &f.Name },
		add:    s.live.AddFault, replace: s.live.ReplaceFault, remove: s.live.RemoveFault,
		list: func() (names []string, views []Fault) {
			for _, f := range s.live.Faults() {
				names, views = append(names, f.Name), append(views, Fault{f.Counts, faultKeys(f.Fault)})
			}
			return names, views
		},
	}
}

func faultKeys(f scenario.Fault) map[string]any {
	var own any = f.Settings
	if f.Toxic != nil {
		own = f.Toxic
	}
	types := scenario.FaultTypes()
	kind := types[slices.IndexFunc(types, func(t scenario.FaultType) bool { return t.Name == f.Type })]
	keys := settings.EncodeOver(own, kind.New())
	maps.Copy(keys, settings.Encode(&f.FaultSpec))
	return keys
}

func (s *Server) assertions() collection[judge.Spec, Assertion] {
	return collection[judge.Spec, Assertion]{
		noun: "assertion", live: s.live, parse: (*scenario.Scenario).ParseAssertion,
		nameOf: func(a *judge.Spec) *string { return &a.Name },
		add:    s.live.AddAssertion, replace: s.live.ReplaceAssertion, remove: s.live.RemoveAssertion,
		list: func() (names []string, views []Assertion) {
			specs := s.live.Engine.Assertions()
			for _, a := range s.live.Verdict().Assertions {
				if i := slices.IndexFunc(specs, func(spec judge.Spec) bool { return spec.Name == a.Name }); i >= 0 {
					names, views = append(names, a.Name), append(views, Assertion{a, specs[i].Keys()})
				}
			}
			return names, views
		},
	}
}

func (c collection[S, V]) route(routes map[string]handler, path string) {
	one := path + "/{name}"
	routes["GET "+path] = func(w http.ResponseWriter, _ *http.Request) error {
		_, views := c.list()
		return reply(w, http.StatusOK, append([]V{}, views...))
	}
	routes["GET "+one] = func(w http.ResponseWriter, r *http.Request) error {
		return c.show(w, http.StatusOK, r.PathValue("name"))
	}
	routes["POST "+path] = c.create
	routes["PUT "+one] = c.update
	routes["DELETE "+one] = c.delete
}

func (c collection[S, V]) show(w http.ResponseWriter, status int, name string) error {
	names, views := c.list()
	if i := slices.Index(names, name); i >= 0 {
		return reply(w, status, views[i])
	}
	return c.missing(name)
}

func (c collection[S, V]) missing(name string) error {
	return refusal(http.StatusNotFound, "there is no %s %q", c.noun, name)
}

// validName keeps a name usable in a path.
var validName = regexp.MustCompile(`^([\pL\pN][\pL\pN_. -]{0,199})?$`)

func (c collection[S, V]) read(r *http.Request) (spec S, err error) {
	body, err := document(r)
	if err != nil {
		return spec, err
	}
	if spec, err = c.parse(c.live.Current(), body); err == nil && !validName.MatchString(*c.nameOf(&spec)) {
		err = badField("name", "write up to 200 letters, digits, spaces, dashes, dots and underscores")
	}
	return spec, err
}

func (c collection[S, V]) create(w http.ResponseWriter, r *http.Request) error {
	spec, err := c.read(r)
	if err != nil {
		return err
	}
	name, err := c.add(spec)
	if err != nil {
		return refusal(http.StatusConflict, "%v", err)
	}
	return c.show(w, http.StatusCreated, name)
}

func (c collection[S, V]) update(w http.ResponseWriter, r *http.Request) error {
	spec, err := c.read(r)
	if err != nil {
		return err
	}
	name, given := r.PathValue("name"), c.nameOf(&spec)
	if *given != "" && *given != name {
		return badField("name", "it differs from the name in the path; leave it out")
	}
	*given = name
	if err := c.replace(spec); errors.Is(err, testbed.ErrNotFound) {
		return c.missing(name)
	} else if err != nil {
		return refusal(http.StatusConflict, "%v", err)
	}
	return c.show(w, http.StatusOK, name)
}

func (c collection[S, V]) delete(w http.ResponseWriter, r *http.Request) error {
	if name := r.PathValue("name"); c.remove(name) != nil {
		return c.missing(name)
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// document reads a body in JSON or YAML.
func document(r *http.Request) (settings.Value, error) {
	data, _ := io.ReadAll(r.Body) // admit has put it in memory
	body, err := settings.Parse(data)
	if err == nil && body.Absent() {
		err = badField("body", "it is empty; send JSON or YAML")
	}
	return body, err
}

func badField(field, cause string) error { return &settings.Error{Path: field, Cause: cause} }
