package azureblob

import (
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

const blobSize = 1 << 30

// pattern is an endless stream whose period no buffer's size divides.
type pattern struct{ at int }

var period = func() []byte {
	b := make([]byte, 65521)
	for i := range b {
		b[i] = byte(i * i >> 3)
	}
	return b
}()

func (p *pattern) Read(b []byte) (int, error) {
	n := copy(b, period[p.at:])
	p.at = (p.at + n) % len(period)
	return n, nil
}

func hugeBlob() io.Reader { return io.LimitReader(&pattern{}, blobSize) }

func checksum(r io.Reader) string {
	sum := crc32.NewIEEE()
	n, err := io.Copy(sum, r)
	return fmt.Sprint(n, sum.Sum32(), err)
}

// echoChecksum is a blob service that answers an upload with its checksum, and a download with a huge blob.
func echoChecksum(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPut {
		w.Header().Set("Checksum", checksum(r.Body))
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(blobSize))
	_, _ = io.Copy(w, hugeBlob())
}

func streamBlob(account string) error {
	url, want := regexp.MustCompile(`BlobEndpoint=([^;]+)`).FindStringSubmatch(account)[1]+"/things/huge", checksum(hugeBlob())
	upload, _ := http.NewRequest(http.MethodPut, url, hugeBlob())
	upload.ContentLength = blobSize
	stored, err := http.DefaultClient.Do(upload)
	if err != nil {
		return err
	}
	defer stored.Body.Close()
	download, err := http.Get(url)
	if err != nil {
		return err
	}
	defer download.Body.Close()
	if up, down := stored.Header.Get("Checksum"), checksum(download.Body); up != want || down != want {
		return fmt.Errorf("uploaded %s and downloaded %s, want %s", up, down, want)
	}
	return nil
}

// The kernel's high-water mark is read after the exit, so no peak can be missed.
func TestHugeBlobStreamsThrough(t *testing.T) {
	t.Parallel()
	service := httptest.NewServer(http.HandlerFunc(echoChecksum))
	defer service.Close()
	path := scenario(t, "faults: [{type: clock-skew, client_behind: 1m}]")
	args := append([]string{"run", path, "--upstream", service.URL + "/account", "--"}, client(t, "stream")...)
	cmd := exec.CommandContext(t.Context(), harness.Binary(t), args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak <<= 10
	}
	if t.Logf("peak memory: %d MiB", peak>>20); peak >= 100<<20 {
		t.Error("that is over 100 MiB")
	}
}
