package amqp10

import (
	"encoding/base64"
	"testing"
)

func TestTokenExpiry(t *testing.T) {
	jwt := func(claims string) string {
		return "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
	}
	for token, want := range map[string]int64{
		"SharedAccessSignature sr=sb%3A%2F%2Fh%2Fq&sig=x%3D&se=1700000000&skn=k": 1700000000,
		"SharedAccessSignature se=1700000000":                                    1700000000,
		jwt(`{"aud":"x","exp":1700000000.5}`):                                    1700000000,
		"SharedAccessSignature sr=q&se=NaN":                                      0,
		"SharedAccessSignature sr=q&se=1e300":                                    0,
		jwt(`{"exp":"soon"}`):                                                    0,
		"a.!.c":                                                                  0,
		"":                                                                       0,
	} {
		if got, ok := TokenExpiry(token); ok != (want != 0) || ok && got.Unix() != want {
			t.Errorf("%s: got %v, %t", token, got, ok)
		}
	}
}
