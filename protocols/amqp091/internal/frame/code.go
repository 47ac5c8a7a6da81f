package frame

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Code is the reply code of a close or a return.
type Code uint16

// The codes that the relay refers to by name.
const (
	Success            Code = 200
	NoRoute            Code = 312
	ConnectionForced   Code = 320
	NotFound           Code = 404
	ResourceLocked     Code = 405
	PreconditionFailed Code = 406
	InternalError      Code = 541
)

var codeNames = map[Code]string{
	311: "CONTENT_TOO_LARGE", NoRoute: "NO_ROUTE", 313: "NO_CONSUMERS", ConnectionForced: "CONNECTION_FORCED",
	402: "INVALID_PATH", 403: "ACCESS_REFUSED", NotFound: "NOT_FOUND", ResourceLocked: "RESOURCE_LOCKED",
	PreconditionFailed: "PRECONDITION_FAILED", 501: "FRAME_ERROR", 502: "SYNTAX_ERROR", 503: "COMMAND_INVALID",
	504: "CHANNEL_ERROR", 505: "UNEXPECTED_FRAME", 506: "RESOURCE_ERROR", 530: "NOT_ALLOWED",
	540: "NOT_IMPLEMENTED", InternalError: "INTERNAL_ERROR",
}

// CodeNames lists the names of the errors.
func CodeNames() []string { return slices.Sorted(maps.Values(codeNames)) }

// ParseCode reads an error's number or its name, in either case and with dashes
// or underscores. It returns 0 for anything else.
func ParseCode(text string) Code {
	text = strings.ToUpper(strings.ReplaceAll(text, "-", "_"))
	for code, name := range codeNames {
		if text == name || text == strconv.Itoa(int(code)) {
			return code
		}
	}
	return 0
}

func (c Code) String() string {
	if name, known := codeNames[c]; known {
		return name
	}
	return strconv.Itoa(int(c))
}

// Hard reports whether the error ends the connection, and not just a channel.
func (c Code) Hard() bool { return c == ConnectionForced || c == 402 || c >= 500 }
