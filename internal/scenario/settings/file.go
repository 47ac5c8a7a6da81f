package settings

import (
	"fmt"
	"io"
	"os"
)

// ReadFile reads a file of up to limit bytes, a whole number of MiB. It stops at
// the limit, so a device or a pipe with no end is refused too.
func ReadFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, limit>>20)
	}
	return data, err
}
