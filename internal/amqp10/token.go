package amqp10

import (
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"
	"time"
)

// lastExpiry is the end of the year 9999, in Unix seconds. A later expiry is no time.
const lastExpiry = 253402300799

// TokenExpiry returns when a token that is sent to $cbs expires, if it says: a shared
// access signature in its se, and a JSON web token in its exp. The services go by
// these, and not by the request's optional expiration property.
func TokenExpiry(token string) (time.Time, bool) {
	seconds := 0.0
	if fields, isSAS := strings.CutPrefix(token, "SharedAccessSignature "); isSAS {
		for field := range strings.SplitSeq(fields, "&") {
			if value, found := strings.CutPrefix(field, "se="); found {
				seconds, _ = strconv.ParseFloat(value, 64)
			}
		}
	} else if parts := strings.SplitN(token, ".", 3); len(parts) == 3 {
		var claims struct{ Exp float64 }
		payload, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
		_ = json.Unmarshal(payload, &claims) // an opaque token has no expiry
		seconds = claims.Exp
	}
	if seconds >= 1 && seconds <= lastExpiry {
		return time.Unix(int64(seconds), 0), true
	}
	return time.Time{}, false
}
