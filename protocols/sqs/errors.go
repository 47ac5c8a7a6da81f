package sqs

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// apiError is one of the service's errors.
type apiError struct {
	name    string
	legacy  string // its code in the query protocol, when that differs
	status  int
	refusal wire.Refusal
}

const legacyPrefix = "AWS.SimpleQueueService."

var apiErrors = []apiError{
	{"InternalError", "", http.StatusInternalServerError, wire.Failed},
	{"InternalFailure", "", http.StatusInternalServerError, wire.Failed},
	{"ServiceUnavailable", "", http.StatusServiceUnavailable, wire.Busy},
	{"RequestThrottled", "", http.StatusBadRequest, wire.Busy},
	{"ThrottlingException", "", http.StatusBadRequest, wire.Busy},
	{"KmsThrottled", "KMS.ThrottlingException", http.StatusBadRequest, wire.Busy},
	{"OverLimit", "", http.StatusForbidden, wire.Busy},
	{"MessageNotInflight", legacyPrefix + "MessageNotInflight", http.StatusBadRequest, wire.LockLost},
	{"ReceiptHandleIsInvalid", "", http.StatusBadRequest, wire.LockLost},
	{"QueueDoesNotExist", legacyPrefix + "NonExistentQueue", http.StatusBadRequest, wire.Failed},
	{"QueueNameExists", "QueueAlreadyExists", http.StatusBadRequest, wire.Conflict},
	{"InvalidParameterValue", "", http.StatusBadRequest, wire.Failed},
	{"InvalidMessageContents", "", http.StatusBadRequest, wire.Failed},
	{"AccessDenied", "", http.StatusForbidden, wire.Failed},
	{"ExpiredToken", "", http.StatusForbidden, wire.Failed},
	{"InvalidClientTokenId", "", http.StatusForbidden, wire.Failed},
	{"SignatureDoesNotMatch", "", http.StatusForbidden, wire.Failed},
	{"RequestExpired", "", http.StatusBadRequest, wire.Failed},
}

func (e apiError) code() string { return cmp.Or(e.legacy, e.name) }

// party says whose fault the error is.
func (e apiError) party() string {
	if e.status < http.StatusInternalServerError {
		return "Sender"
	}
	return "Receiver"
}

func (e apiError) message() string { return e.name + " (injected by skewproxy)" }

// findError returns the error with that name, code or HTTP status. The first is the usual one.
func findError(code string) (apiError, bool) {
	status, err := strconv.Atoi(code)
	i := slices.IndexFunc(apiErrors, func(e apiError) bool {
		return code == "" || strings.EqualFold(code, e.name) || strings.EqualFold(code, e.legacy) || status >= 500 && status == e.status
	})
	switch {
	case i >= 0:
		return apiErrors[i], true
	case err == nil && status >= 400 && status <= 599:
		return apiError{name: cmp.Or(strings.ReplaceAll(http.StatusText(status), " ", ""), code), status: status}, true
	default:
		return apiErrors[0], false
	}
}

func checkCode(code string) error {
	if _, ok := findError(code); ok {
		return nil
	}
	var names []string
	for _, e := range apiErrors {
		names = append(names, e.name)
	}
	return fmt.Errorf("%q is not an error of SQS; write an HTTP status from 400 to 599, or one of %s", code, strings.Join(names, ", "))
}

var (
	codeInBody = regexp.MustCompile(`"__type"\s*:\s*"(?:[^"#]*#)?([^"]+)"|<Code>([^<]+)</Code>`)
	// SQS refuses an expired receipt with a general code, and only the text tells.
	expiredReceipt = regexp.MustCompile(`receipt handle has expired|not available for visibility timeout change`)
)

func classify(code, message string) wire.Refusal {
	if e, known := findError(code); known && e.refusal > wire.Failed {
		return e.refusal
	}
	if expiredReceipt.MatchString(message) {
		return wire.LockLost
	}
	return wire.Failed
}

// mayHaveWorked reports whether the error of a batch's entry leaves its outcome open, as status
// 500 does for a single request. An unknown error does if the service takes the blame for it.
func (r result) mayHaveWorked() bool {
	if e, known := findError(r.Code); known {
		return e.status == http.StatusInternalServerError
	}
	return r.SenderFault != nil && !*r.SenderFault
}

// Refusal implements httprelay.Service.
func (*service) Refusal(resp *httprelay.Response) (wire.Refusal, string) {
	if resp.Status < http.StatusBadRequest {
		return wire.Accepted, ""
	}
	body, _ := resp.Body()
	var code string
	if match := codeInBody.FindSubmatch(body); match != nil {
		code = string(match[1]) + string(match[2])
	}
	code = httprelay.ErrorCode(resp, code)
	return classify(code, string(body)), code
}

// Refuse implements httprelay.Service.
func (*service) Refuse(req *httprelay.Request, code string) *httprelay.Response {
	e, _ := findError(code)
	d := dialectOf(req)
	resp := answer(d, e.status, d.failure(e))
	resp.SetHeader("x-amzn-query-error", e.code()+";"+e.party())
	return resp
}

// Throttle implements httprelay.Service. SQS does not say how long to wait.
func (s *service) Throttle(req *httprelay.Request, _ time.Duration) *httprelay.Response {
	return s.Refuse(req, "RequestThrottled")
}

func answer(d dialect, status int, body []byte) *httprelay.Response {
	return httprelay.NewResponse(status, body,
		"x-amzn-RequestId", httprelay.NewID(), "Date", time.Now().UTC().Format(http.TimeFormat), "Content-Type", d.contentType())
}
