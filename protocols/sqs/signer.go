package sqs

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
)

// credentials names environment variables, so that a scenario holds no secret.
type credentials struct {
	AccessKey    string `yaml:"access_key_env" required:"true" doc:"The variable that holds the access key id."`
	SecretKey    string `yaml:"secret_key_env" required:"true" doc:"The variable that holds the secret access key."`
	SessionToken string `yaml:"session_token_env" doc:"The variable that holds the session token, for temporary credentials."`
}

func (c *credentials) read() (keys aws.Credentials, err error) {
	lookUp := func(key, variable string) string {
		value := os.Getenv(variable)
		if variable != "" && value == "" && err == nil {
			// The name is not quoted, in case it is the secret itself.
			err = fmt.Errorf("credentials.%s: the environment variable that it names is not set", key)
		}
		return value
	}
	keys.AccessKeyID = lookUp("access_key_env", c.AccessKey)
	keys.SecretAccessKey = lookUp("secret_key_env", c.SecretKey)
	keys.SessionToken = lookUp("session_token_env", c.SessionToken)
	return keys, err
}

var awsHost = regexp.MustCompile(`(?:^|\.)sqs(?:-fips)?\.([a-z0-9-]+)\.(?:vpce\.)?(?:amazonaws\.com(?:\.cn)?|api\.aws):\d+$`)

// regionOf returns the region of an address of AWS itself, and "" for any other.
func regionOf(addr string) string {
	if match := awsHost.FindStringSubmatch(addr); match != nil {
		return match[1]
	}
	return ""
}

// signer signs requests again for the upstream, since a signature covers the host and the body.
type signer struct {
	v4     *v4.Signer
	keys   aws.Credentials
	region string
	origin url.URL
}

// newSigner returns nil when no credentials are named. It never looks for any.
func newSigner(upstream protocols.Upstream, named *credentials, region string) (*signer, error) {
	s := &signer{v4: v4.NewSigner(), region: region, origin: url.URL{Scheme: "http", Host: upstream.Addr}}
	if upstream.TLS {
		s.origin.Scheme = "https"
	}
	if host, port, _ := net.SplitHostPort(upstream.Addr); upstream.TLS && port == "443" || !upstream.TLS && port == "80" {
		s.origin.Host = host
	}
	var err error
	switch secret, inURL := upstream.URL.User.Password(); {
	case upstream.Local != nil:
		return nil, nil
	case named != nil:
		s.keys, err = named.read()
	case inURL:
		s.keys = aws.Credentials{
			AccessKeyID: upstream.URL.User.Username(), SecretAccessKey: secret, SessionToken: upstream.URL.Query().Get("session_token"),
		}
	case regionOf(upstream.Addr) != "":
		err = errors.New("requests to AWS must be signed again; name the variables that hold the keys under the proxy's " +
			"`credentials`, or write the upstream as https://KEY:SECRET@HOST")
	default:
		return nil, nil
	}
	return s, err
}

func (s *signer) sign(req *httprelay.Request) error {
	if f, err := readForm(req); err == nil && f.input().QueueURL != "" {
		f.set("QueueUrl", replaceOrigin(f.input().QueueURL, s.origin.String()))
	}
	body, ok := req.Body()
	if !ok {
		return fmt.Errorf("a request can't be signed again: its body is compressed, cut short or over the limit of %d MiB", httprelay.MaxBody>>20)
	}
	target := s.origin
	target.Path, target.RawPath, target.RawQuery = req.URL.Path, req.URL.RawPath, req.URL.RawQuery
	signed := &http.Request{Method: req.Method, URL: &target, Host: target.Host, Header: http.Header{}}
	req.SetHeader("X-Amz-Security-Token", "")
	req.SetHeader("X-Amz-Content-Sha256", "")
	for name, values := range req.Header {
		if name == "Content-Type" || strings.HasPrefix(name, "X-Amz") {
			signed.Header[name] = values
		}
	}
	sum := sha256.Sum256(body)
	if err := s.v4.SignHTTP(context.Background(), s.keys, signed, hex.EncodeToString(sum[:]), "sqs", s.region, time.Now()); err != nil {
		return fmt.Errorf("sign a request: %w", err)
	}
	req.SetTarget(signed.URL)
	req.SetHeader("Host", target.Host)
	for _, name := range []string{"Authorization", "X-Amz-Date", "X-Amz-Security-Token"} {
		req.SetHeader(name, signed.Header.Get(name))
	}
	return nil
}

// urlOrigin matches the scheme and host of a URL, also with JSON's escaped slashes.
var urlOrigin = regexp.MustCompile(`https?:(?:\\?/){2}[^/\\"<\s]+`)

// replaceOrigin moves every URL in text to another origin.
func replaceOrigin(text, origin string) string {
	return urlOrigin.ReplaceAllLiteralString(text, origin)
}
