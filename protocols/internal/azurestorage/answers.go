package azurestorage

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// Error is what an error code stands for.
type Error struct {
	Status  int
	Refusal wire.Refusal
}

// Errors are the codes of one service, beyond those that all have.
type Errors map[string]Error

var common = Errors{
	"ServerBusy":                      {http.StatusServiceUnavailable, wire.Busy},
	"InternalError":                   {http.StatusInternalServerError, wire.Failed},
	"OperationTimedOut":               {http.StatusInternalServerError, wire.Failed},
	"AuthenticationFailed":            {http.StatusForbidden, wire.Failed},
	"AuthorizationFailure":            {http.StatusForbidden, wire.Failed},
	"AuthorizationPermissionMismatch": {http.StatusForbidden, wire.Failed},
	"AccountIsDisabled":               {http.StatusForbidden, wire.Failed},
	"InvalidInput":                    {http.StatusBadRequest, wire.Failed},
	"InvalidHeaderValue":              {http.StatusBadRequest, wire.Failed},
	"InvalidQueryParameterValue":      {http.StatusBadRequest, wire.Failed},
	"OutOfRangeQueryParameterValue":   {http.StatusBadRequest, wire.Failed},
	"RequestBodyTooLarge":             {http.StatusRequestEntityTooLarge, wire.Failed},
	"ResourceNotFound":                {http.StatusNotFound, wire.Failed},
	"ResourceAlreadyExists":           {http.StatusConflict, wire.Conflict},
	"ConditionNotMet":                 {http.StatusPreconditionFailed, wire.Conflict},
}

// Transient lists the errors that the service may answer to any request.
func Transient(wire.Op, string) []string {
	return []string{"ServerBusy", "InternalError", "OperationTimedOut"}
}

// find returns the error that a scenario names, by its code or its HTTP status.
func (e Errors) find(code string) (string, Error, bool) {
	code = cmp.Or(map[string]string{"": "InternalError", "500": "InternalError", "503": "ServerBusy"}[code], code)
	if status, err := strconv.Atoi(code); err == nil {
		return "", Error{status, wire.Failed}, status >= 400 && status <= 599
	}
	for _, table := range []Errors{e, common} {
		for name, known := range table {
			if strings.EqualFold(name, code) {
				return name, known, true
			}
		}
	}
	return "", Error{http.StatusInternalServerError, wire.Failed}, false
}

// Find returns the name and the HTTP status of an error that a scenario names.
// The name is empty for a bare status.
func (e Errors) Find(code string) (name string, status int) {
	name, known, _ := e.find(code)
	return name, known.Status
}

// Check says why a fault's error code can't be sent, or returns nil.
func (e Errors) Check(code string) error {
	if _, _, ok := e.find(code); ok {
		return nil
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(e)), maps.Keys(common))
	slices.Sort(names)
	return fmt.Errorf("%q is not an error of this service; write an HTTP status from 400 to 599, or one of %s",
		code, strings.Join(slices.Compact(names), ", "))
}

// Refusal returns the error that a response carries, if any.
func (e Errors) Refusal(resp *httprelay.Response) (wire.Refusal, string) {
	if resp.Status < http.StatusBadRequest {
		return wire.Accepted, ""
	}
	code := httprelay.ErrorCode(resp, resp.Header.Get("x-ms-error-code"))
	return e.Classify(resp.Status, code), code
}

// Classify returns the kind of refusal that an error's status and code stand for.
func (e Errors) Classify(status int, code string) wire.Refusal {
	if status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests {
		return wire.Busy
	}
	return cmp.Or(e[code].Refusal, common[code].Refusal, wire.Failed)
}

// Answer makes up a response with the headers that the service always sends.
// header holds further names and values in turn.
func (s *Service) Answer(req *httprelay.Request, status int, body []byte, header ...string) *httprelay.Response {
	resp := httprelay.NewResponse(status, body, slices.Concat([]string{
		"Server", "Windows-Azure-" + s.kind + "/1.0",
		"Date", FormatTime(s.Time()),
		"x-ms-request-id", httprelay.NewID(),
		"x-ms-client-request-id", req.Header.Get("x-ms-client-request-id"),
		"x-ms-version", req.Header.Get("x-ms-version"),
	}, header)...)
	if len(body) > 0 && resp.Header.Get("Content-Type") == "" {
		resp.SetHeader("Content-Type", "application/xml")
	}
	return resp
}

// Refuse makes up an error response. A bare status has no body, as from a gateway.
func (s *Service) Refuse(req *httprelay.Request, code string) *httprelay.Response {
	name, status := s.Find(code)
	switch {
	case name == "":
		return s.Answer(req, status, nil)
	case s.kind == Table:
		return s.Answer(req, status, JSONError(name, ""), "x-ms-error-code", name, "Content-Type", JSONType)
	}
	body := fmt.Sprintf("%s<Error><Code>%s</Code><Message>%s (injected by skewproxy)</Message></Error>",
		strings.TrimSpace(xml.Header), name, name)
	return s.Answer(req, status, []byte(body), "x-ms-error-code", name)
}

// JSONType is the content type of the table service's answers.
const JSONType = "application/json;odata=minimalmetadata;streaming=true;charset=utf-8"

// JSONError is the body of one of the table service's errors. Its message starts with prefix.
func JSONError(name, prefix string) []byte {
	return fmt.Appendf(nil, `{"odata.error":{"code":%q,"message":{"lang":"en-US","value":%q}}}`, name, prefix+name+" (injected by skewproxy)")
}

// Throttle makes up a ServerBusy that says how long to wait.
func (s *Service) Throttle(req *httprelay.Request, wait time.Duration) *httprelay.Response {
	resp := s.Refuse(req, "ServerBusy")
	resp.SetRetryAfter(wait)
	if wait > 0 {
		resp.SetHeader("x-ms-retry-after-ms", strconv.FormatInt(max(1, wait.Milliseconds()), 10))
	}
	return resp
}

// FormatTime writes a time as the service does, in headers and in XML.
func FormatTime(t time.Time) string { return t.UTC().Format(http.TimeFormat) }

// ShiftHeaders adds to the times in a response's headers. It is the Shift of a
// call whose body has none.
func ShiftHeaders(resp *httprelay.Response, by time.Duration) {
	resp.ShiftHeaders(by, "Date", "Last-Modified", "x-ms-creation-time", "x-ms-last-access-time", "x-ms-time-next-visible")
}

// ShiftElements returns XML with the time in each element of the given names shifted.
func ShiftElements(text []byte, by time.Duration, names ...string) []byte {
	for _, name := range names {
		tag := []byte("<" + name + ">")
		parts := bytes.Split(text, tag)
		for i, part := range parts[1:] {
			if end := bytes.IndexByte(part, '<'); end >= 0 {
				parts[i+1] = append([]byte(httprelay.ShiftTime(string(part[:end]), by)), part[end:]...)
			}
		}
		text = bytes.Join(parts, tag)
	}
	return text
}
