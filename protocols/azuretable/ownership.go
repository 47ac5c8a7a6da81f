package azuretable

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// ownership says where the owners of partitions are recorded: one row for each partition.
type ownership struct {
	Table     string   `yaml:"table" required:"true" doc:"The table's name, in any case. * stands for any text, and ? for one character."`
	Owner     string   `yaml:"owner" required:"true" doc:"The column that names a row's owner. It is empty or left out when there is none."`
	NextOwner string   `yaml:"next_owner" doc:"The column in which a worker asks the owner to hand the row over."`
	Expires   string   `yaml:"expires" doc:"The date column that says when the ownership ends, by its writer's clock."`
	Times     []string `yaml:"times" doc:"Further date columns that are written from a worker's clock. clock-skew shifts these and expires."`
}

var tablePattern = regexp.MustCompile(`^[A-Za-z0-9*?]+$`)

// Validate refuses names that no table or column could have.
func (o *ownership) Validate() error {
	if !tablePattern.MatchString(o.Table) {
		return fmt.Errorf("table: %q can't match a table, whose name has only letters and digits", o.Table)
	}
	if o.Owner == "" {
		return errors.New("owner: name the column that holds a row's owner")
	}
	seen := []string{"PartitionKey", "RowKey", "Timestamp"}
	for _, column := range slices.Concat([]string{o.Owner, o.NextOwner}, o.timeColumns()) {
		if column != "" && slices.Contains(seen, column) {
			return fmt.Errorf("the column %s is named twice, or is one that the service keeps", column)
		}
		seen = append(seen, column)
	}
	return nil
}

func (o *ownership) covers(table string) bool {
	if o == nil {
		return false
	}
	matches, _ := path.Match(strings.ToLower(o.Table), strings.ToLower(table)) // the pattern has been validated
	return matches
}

func (o *ownership) timeColumns() []string { return append([]string{o.Expires}, o.Times...) }

// selectedBy reports whether a query's $select, which may be empty, leaves in all that says who owns a row.
func (o *ownership) selectedBy(list string) bool {
	selected := strings.Split(strings.ReplaceAll(list, " ", ""), ",")
	return list == "" || list == "*" || !slices.ContainsFunc([]string{"PartitionKey", "RowKey", o.Owner, o.NextOwner, o.Expires},
		func(column string) bool { return column != "" && !slices.Contains(selected, column) })
}

// rowState is what a row says of its ownership.
type rowState struct {
	owner, next string
	until       time.Duration // in run time, or 0
}

// rowVersion names one version of a row. With no ETag it is the latest that the client has seen.
type rowVersion struct{ table, row, etag string }

var (
	errBadColumns  = errors.New("an ownership row does not have text in its owner columns and a date in its expiry column")
	errUnknownBase = errors.New("a client merged into an ownership row that it had not read through the proxy")
)

// readState returns state, updated with the ownership columns that row has.
func (c *call) readState(row object, state rowState) (rowState, error) {
	for column, name := range map[string]*string{c.ownership.Owner: &state.owner, c.ownership.NextOwner: &state.next} {
		text, ok := row.text(column)
		if !ok {
			return state, errBadColumns
		}
		if row.has(column) {
			*name = httprelay.MessageID(c.Hop, text)
		}
	}
	if !row.has(c.ownership.Expires) {
		return state, nil
	}
	text, _ := row.text(c.ownership.Expires)
	expires, err := parseTime(text)
	if err != nil {
		return state, errBadColumns
	}
	state.until = max(1, c.Hop.Now()+min(time.Until(expires), wire.Forever/2))
	return state, nil
}

func (c *call) rememberState(item *wire.Item, state rowState) {
	table := strings.ToLower(c.ops[0].table)
	c.shown.Add(rowVersion{table, item.Partition, item.ETag}, state)
	c.shown.Add(rowVersion{table, item.Partition, ""}, state)
}

// knownState returns the version of a row that a write is conditional on, or else the latest that the client saw.
func (c *call) knownState(item *wire.Item) (rowState, bool) {
	table := strings.ToLower(c.ops[0].table)
	if state, ok := c.shown.Get(rowVersion{table, item.Partition, item.ETag}); ok {
		return state, true
	}
	return c.shown.Get(rowVersion{table, item.Partition, ""})
}

// describeOwnership turns a read into a listing of owners, and a write into a claim.
// A write that concerns no owner, such as the insert of an empty row, stays as it is.
func (c *call) describeOwnership(e *wire.Event) error {
	if e.Op == wire.List {
		if c.ownership.selectedBy(c.ops[0].query.Get("$select")) {
			e.Group = e.Entity
		}
		return nil
	}
	var claim wire.Outcome
	for i, o := range c.ops {
		item := &e.Items[i]
		before, after, err := c.change(o, item)
		if err != nil {
			return err
		}
		c.written = append(c.written, after)
		item.Owner, item.NextOwner, item.Until = after.owner, after.next, after.until
		if writer, outcome := writerOf(before, after); writer != "" && claim != wire.Acquire {
			e.Member, claim = writer, outcome
		}
	}
	if claim != 0 {
		e.Op, e.Outcome, e.Group = wire.Claim, claim, e.Entity
	}
	return nil
}

// change returns a row's state as the writer knew it, and as the write leaves it.
func (c *call) change(o *operation, item *wire.Item) (before, after rowState, err error) {
	before, known := c.knownState(item)
	if o.op == wire.Settle {
		return before, rowState{}, nil
	}
	row, err := readObject(o.body)
	switch {
	case err != nil:
		return before, after, errBadEntity
	case o.native == "InsertEntity":
		before = rowState{}
	case o.merges() && !known && !row.has(c.ownership.Owner) && (row.has(c.ownership.NextOwner) || row.has(c.ownership.Expires)):
		return before, after, errUnknownBase
	case o.merges():
		after = before
	}
	after, err = c.readState(row, after)
	return before, after, err
}

// writerOf tells from a change to a row who made it, and what for. The row of a
// steal still names the other worker as its owner.
func writerOf(before, after rowState) (string, wire.Outcome) {
	switch {
	case after.owner != before.owner && after.owner != "":
		return after.owner, wire.Acquire
	case after.next != before.next && after.next != "" && after.owner == before.owner:
		return after.next, wire.Acquire
	case after.owner == "":
		return cmp.Or(before.owner, before.next), wire.Release
	case after.next != before.next && (after.until-before.until).Abs() < 100*time.Millisecond:
		return before.next, wire.Release // it has withdrawn its request
	default:
		return after.owner, wire.Acquire
	}
}

// rememberWritten notes the versions that a successful write has made, and gives
// its reply the expiries that were really stored.
func (c *call) rememberWritten(e *wire.Event) {
	for i, state := range c.written {
		c.rememberState(&e.Items[i], state)
		if state.until != 0 {
			e.Items[i].Until = max(1, state.until+c.shifted)
		}
	}
}

// listedRows returns an item for each ownership row in the reply to a read.
func (c *call) listedRows(body []byte) ([]wire.Item, error) {
	rows, err := readRows(body)
	if err != nil {
		return nil, errors.New("the reply to a query of ownership rows is not JSON")
	}
	items := make([]wire.Item, len(rows))
	for i, row := range rows {
		key := row.key()
		state, err := c.readState(row, rowState{})
		if err != nil || key == nil {
			return nil, errBadColumns
		}
		etag, _ := row.text("odata.etag")
		if timestamp, _ := row.text("Timestamp"); etag == "" && timestamp != "" {
			etag = etagAt(timestamp)
		}
		items[i] = wire.Item{Partition: c.rowName(*key), ETag: c.etag(etag), Owner: state.owner, NextOwner: state.next, Until: state.until}
		c.rememberState(&items[i], state)
	}
	return items, nil
}
