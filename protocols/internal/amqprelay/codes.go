package amqprelay

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/wire"
)

// Code is an error: its condition, and the status that a reply to a call gives it.
type Code struct {
	Condition   string
	Status      int
	Refusal     wire.Refusal
	Description string
}

func (c *Code) value() amqp.Value {
	if c == nil {
		return amqp.Value{}
	}
	return amqp.NewError(c.Condition, c.Description)
}

// codes lists the known errors, with the statuses that Service Bus's .NET SDK pairs them with.
// A status alone means the first error in the list that has it.
var codes = []struct {
	condition string
	status    int
	refusal   wire.Refusal
}{
	{"amqp:internal-error", 500, wire.Failed},
	{"amqp:not-found", 404, wire.Failed},
	{"amqp:unauthorized-access", 401, wire.Unauthorized},
	{"amqp:not-allowed", 400, wire.Failed},
	{"amqp:decode-error", 400, wire.Failed},
	{"amqp:invalid-field", 400, wire.Failed},
	{"amqp:illegal-state", 400, wire.Failed},
	{"amqp:resource-limit-exceeded", 403, wire.Busy},
	{"amqp:not-implemented", 501, wire.Failed},
	{"amqp:resource-locked", 409, wire.Conflict},
	{"amqp:precondition-failed", 412, wire.Failed},
	{"amqp:resource-deleted", 404, wire.Failed},
	{"amqp:connection:forced", 500, wire.Failed},
	{"amqp:link:detach-forced", 500, wire.Failed},
	{"amqp:link:transfer-limit-exceeded", 403, wire.Failed},
	{"amqp:link:message-size-exceeded", 403, wire.Failed},
	{"amqp:link:message-size-exceeded", 413, wire.Failed}, // only for a scenario that names this status
	{"amqp:link:redirect", 500, wire.Moved},
	{"com.microsoft:server-busy", 503, wire.Busy},
	{"com.microsoft:timeout", 408, wire.Failed},
	{"com.microsoft:message-lock-lost", 410, wire.LockLost},
	{"com.microsoft:session-lock-lost", 410, wire.LockLost},
	{"amqp:link:stolen", 410, wire.Conflict},
	{"com.microsoft:session-cannot-be-locked", 410, wire.Conflict},
	{"com.microsoft:message-not-found", 404, wire.Failed},
	{"com.microsoft:session-not-found", 404, wire.Failed},
	{"com.microsoft:entity-disabled", 400, wire.Failed},
	{"com.microsoft:argument-error", 400, wire.Failed},
	{"com.microsoft:argument-out-of-range", 400, wire.Failed},
	{"com.microsoft:operation-cancelled", 500, wire.Failed},
	{"com.microsoft:store-lock-lost", 410, wire.Failed},
}

var (
	conditionForm = regexp.MustCompile(`^[\w.-]{1,64}(:[\w.-]{1,64}){1,3}$`)
	separators    = strings.NewReplacer("-", "", "_", "")
)

// ParseCode reads an error as a scenario names it: a condition, the last part of
// a known one (server-busy or ServerBusy), or a status.
func ParseCode(name string) (Code, error) {
	status, _ := strconv.Atoi(name)
	for _, c := range codes {
		short := c.condition[strings.LastIndexByte(c.condition, ':')+1:]
		if name == c.condition || status == c.status || strings.EqualFold(separators.Replace(name), separators.Replace(short)) {
			return Code{Condition: c.condition, Status: c.status, Refusal: c.refusal}, nil
		}
	}
	switch {
	case status >= 400 && status <= 599:
		return Code{Condition: codes[0].condition, Status: status, Refusal: wire.Failed}, nil
	case conditionForm.MatchString(name):
		return Code{Condition: name, Status: codes[0].status, Refusal: wire.Failed}, nil
	}
	return Code{}, fmt.Errorf("%q is no AMQP error; write a condition such as amqp:internal-error, "+
		"a short name such as server-busy, or a status from 400 to 599", name)
}

// CheckCode says why ParseCode refuses name, or returns nil.
func CheckCode(name string) error {
	_, err := ParseCode(name)
	return err
}

// Classify returns an event's Refusal and Code for an error that a peer sent.
// Its status, if it has one, counts only when it has no condition.
func Classify(condition amqp.Value, status int) (wire.Refusal, string) {
	if !conditionForm.Match(condition.Bytes()) {
		if status == 0 {
			return wire.Failed, ""
		}
		code, _ := ParseCode(strconv.Itoa(status))
		return max(code.Refusal, wire.Failed), strconv.Itoa(status)
	}
	code, _ := ParseCode(condition.Text())
	return code.Refusal, code.Condition
}
