package service

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/internal/scenario/project"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	// connectWithin is how long a service has to connect, and actWithin how long
	// it then has to subscribe or to publish.
	connectWithin = 60 * time.Second
	actWithin     = 20 * time.Second
	// settleFor is how long a service must show nothing new before it is taken to
	// have shown everything. unsureFor is that while its work has not been told from the rest.
	settleFor = 4 * time.Second
	unsureFor = 15 * time.Second
	// firstOutputWithin is how long after its last work a service may take to show that it publishes
	// its inputs' ids. Once it has, each further one may take unsureFor.
	firstOutputWithin = 3 * time.Second
	// shortToken is the longest life of a token that can be seen to expire within a run.
	shortToken = 4 * time.Minute
	// maxExits is how often a service is started again before it has finished a message.
	maxExits = 3
	// maxEntities and maxGroups bound the entities and the consumer groups that are followed on one broker.
	maxEntities = 1000
	maxGroups   = 16
)

// watcher follows the first run, in which every entity that the service polls is
// fed. It notes what is done with each entity, and from that tells the service's
// work from its framework's own traffic: work arrives with the ids that were fed,
// and is acknowledged if anything is. It is safe for concurrent use.
type watcher struct {
	project *project.Project

	mu      sync.Mutex
	brokers []*brokerWatch
	byProxy map[string]*brokerWatch
	// began is when the command started, connected when its first connection came,
	// and news when it last used an entity in a new way.
	began, connected, news time.Time
	// exited says that the command has ended by itself, with status.
	exited bool
	status string
	exits  int
	start  time.Duration
	// completed counts the settlements that finish a message, and refused those that don't.
	completed, refused int
	// refusal is the last error that a broker answered with.
	refusal *wire.Event
	// origins gives the entity that each fed id came from, and forwarded holds the ids that the service published.
	origins   map[string]string
	forwarded map[string]bool
	// worked is when it last received, finished or published a fed message for the first time.
	worked time.Time
}

type brokerWatch struct {
	family     project.Family
	entities   map[string]*activity
	has        map[scenario.Need]bool
	subscribed bool
	log        bool
	groups     []string
	batched    []wire.Op
}

// activity is what has happened on one entity.
type activity struct {
	polled, delivered, acknowledged, broughtID bool
	published, carriedID                       bool
}

func newWatcher(p *project.Project, sc *scenario.Scenario) *watcher {
	w := &watcher{project: p, byProxy: map[string]*brokerWatch{}, origins: map[string]string{}, forwarded: map[string]bool{}}
	for _, family := range p.Families() {
		b := &brokerWatch{family: family, entities: map[string]*activity{}, has: map[scenario.Need]bool{}}
		w.brokers = append(w.brokers, b)
		for _, proxy := range sc.Proxies {
			if slices.Contains(family.Protocols(), proxy.Protocol) && w.byProxy[proxy.Name] == nil {
				w.byProxy[proxy.Name] = b
			}
		}
	}
	return w
}

func (w *watcher) observe(e *wire.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case e.Kind == wire.Started && w.began.IsZero():
		w.began = time.Now()
	case e.Kind == wire.Exited:
		w.exited, w.status = true, e.Status
		w.exits++
	}
	b := w.byProxy[e.Proxy]
	if e.Kind != wire.Traffic || b == nil {
		return
	}
	if w.connected.IsZero() {
		w.connected, w.start = time.Now(), e.At
	}
	// A close that carries an error follows the refusal that names the request.
	if e.Side == wire.Reply && e.Refusal == wire.Failed && (e.Op != wire.Close || w.refusal == nil) {
		w.refusal = &wire.Event{Native: e.Native, Entity: e.Entity, Code: e.Code}
		if e.Op == wire.Close && e.Entity != "" {
			w.refusal.Native = "use"
		}
	}
	b.noteAbilities(e)
	switch {
	case e.Is(wire.Settle, wire.Request) && e.Outcome == wire.Complete:
		w.completed++
		if w.completed <= len(w.origins) {
			w.worked = time.Now()
		}
	case e.Is(wire.Settle, wire.Request):
		w.refused++
	case e.Is(wire.Poll, wire.Request), e.Is(wire.Deliver, wire.Reply), e.Is(wire.Publish, wire.Request):
		if len(e.Items) == 0 {
			w.noteItem(b, e, &wire.Item{})
		}
		for i := range e.Items {
			w.noteItem(b, e, &e.Items[i])
		}
	}
}

func (b *brokerWatch) noteAbilities(e *wire.Event) {
	anyItem := func(holds func(wire.Item) bool) bool { return slices.ContainsFunc(e.Items, holds) }
	publish, deliver := e.Is(wire.Publish, wire.Request), e.Is(wire.Deliver, wire.Reply)
	b.subscribed = b.subscribed || e.Op == wire.Subscribe || e.Op == wire.Poll
	b.log = b.log || e.Log
	if e.Group != "" && len(b.groups) < maxGroups && !slices.Contains(b.groups, e.Group) {
		b.groups = append(b.groups, e.Group)
	}
	if e.Side == wire.Request && (e.Along || e.Count > 1) && !slices.Contains(b.batched, e.Op) {
		b.batched = append(b.batched, e.Op)
	}
	for need, shown := range map[scenario.Need]bool{
		scenario.NeedAcknowledgements: e.Op == wire.Settle,
		scenario.NeedConfirms:         publish && !e.OneWay,
		scenario.NeedIdempotence:      publish && anyItem(func(i wire.Item) bool { return i.Producer != "" }),
		scenario.NeedTransactions:     e.Op == wire.Transact,
		scenario.NeedSessions:         (publish || deliver) && !e.Log && anyItem(func(i wire.Item) bool { return i.Partition != "" }),
		scenario.NeedCheckpoints:      e.Op == wire.Claim,
		scenario.NeedTokens:           e.Op == wire.Auth && e.Expires > 0 && e.Expires-e.At <= shortToken,
	} {
		b.has[need] = b.has[need] || shown
	}
}

func (w *watcher) noteItem(b *brokerWatch, e *wire.Event, item *wire.Item) {
	name := e.EntityOf(item)
	if b.entities[name] == nil {
		if name == "" || len(b.entities) >= maxEntities {
			return
		}
		b.entities[name] = new(activity)
	}
	now, ids := b.entities[name], strings.Fields(item.Carries)
	before, known := *now, len(w.origins)+len(w.forwarded)
	switch e.Op {
	case wire.Poll:
		now.polled = true
	case wire.Deliver:
		now.polled, now.delivered = true, true
		now.acknowledged, now.broughtID = now.acknowledged || !e.OneWay, now.broughtID || len(ids) > 0
		for _, id := range ids {
			w.origins[id] = cmp.Or(w.origins[id], name)
		}
	default:
		now.published, now.carriedID = true, now.carriedID || len(ids) > 0
		for _, id := range ids {
			w.forwarded[id] = true
		}
	}
	if *now != before {
		w.news = time.Now()
	}
	if len(w.origins)+len(w.forwarded) > known {
		w.worked = time.Now()
	}
}

// awaitsOutput reports whether the service may yet publish the id of an input. One that
// settles first does so after the run would have ended.
func (w *watcher) awaitsOutput() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	wait := firstOutputWithin
	if len(w.forwarded) > 0 {
		wait = unsureFor
	}
	return len(w.forwarded) < len(w.origins) && time.Since(w.worked) < wait
}

// where lists the entities whose activity passes a test, by name.
func (b *brokerWatch) where(holds func(*activity) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.entities)), func(name string) bool { return !holds(b.entities[name]) })
}

// prefer returns those of the entities that pass a test, or all if none does.
func (b *brokerWatch) prefer(names []string, holds func(*activity) bool) []string {
	if passed := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !holds(b.entities[name]) }); len(passed) > 0 {
		return passed
	}
	return names
}

func (b *brokerWatch) use(patterns []string) Use {
	polled, published := b.where(func(a *activity) bool { return a.polled }), b.where(func(a *activity) bool { return a.published })
	u := Use{Family: b.family, Log: b.log, Batched: slices.Clone(b.batched), Groups: slices.Clone(b.groups), Inputs: slices.Clone(polled), Outputs: published}
	if len(patterns) > 0 {
		u.Inputs = slices.DeleteFunc(u.Inputs, func(name string) bool {
			return !slices.ContainsFunc(patterns, func(pattern string) bool { return match.Glob(pattern, name) })
		})
	} else {
		u.Inputs = b.prefer(u.Inputs, func(a *activity) bool { return a.broughtID })
		u.Inputs = b.prefer(u.Inputs, func(a *activity) bool { return a.acknowledged })
	}
	if u.Chatty = len(u.Inputs) < len(polled); u.Chatty {
		u.Outputs = b.where(func(a *activity) bool { return a.carriedID })
	}
	has := maps.Clone(b.has)
	has[scenario.NeedConsumer], has[scenario.NeedPublisher] = len(u.Inputs) > 0, len(u.Outputs) > 0
	for _, name := range scenario.Need("").Choices() {
		if has[scenario.Need(name)] {
			u.Has = append(u.Has, scenario.Need(name))
		}
	}
	return u
}

// profile returns what has been seen so far.
func (w *watcher) profile() *Profile {
	w.mu.Lock()
	defer w.mu.Unlock()
	p := &Profile{Start: w.start, Forwards: len(w.forwarded) > 0}
	for _, b := range w.brokers {
		p.Uses = append(p.Uses, b.use(w.project.Broker(b.family).Entities))
	}
	inputs := p.inputs()
	for id, entity := range w.origins {
		p.Forwards = p.Forwards && (w.forwarded[id] || !slices.Contains(inputs, entity))
	}
	return p
}

// seenEnough reports whether the first run should end early, since it can't serve
// as a consumer's control: the service does nothing, only publishes, or is being
// fed where it takes no work. patience, if set, is how long it may take to begin.
func (w *watcher) seenEnough(patience time.Duration) bool {
	p := w.profile()
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.exits >= maxExits && w.completed == 0:
		return true
	case w.connected.IsZero():
		return !w.began.IsZero() && time.Since(w.began) > cmp.Or(patience, connectWithin)
	case !p.consumes() && p.publishes() && !slices.ContainsFunc(w.brokers, func(b *brokerWatch) bool { return b.subscribed }):
		return time.Since(w.news) > settleFor
	case !p.consumes():
		return time.Since(w.connected) > cmp.Or(patience, actWithin)
	case !w.overfed(p):
		return false
	case w.completed > 0:
		return time.Since(w.news) > settleFor
	}
	return time.Since(w.news) > unsureFor
}

// overfed reports whether entities that bring the service no work were fed too.
func (w *watcher) overfed(p *Profile) bool {
	return p.any(func(u Use) bool { return u.Chatty && len(w.project.Broker(u.Family).Entities) == 0 })
}
