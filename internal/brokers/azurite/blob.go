package azurite

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

// Blob is the options of a blob proxy's local broker.
type Blob struct{}

// Start returns the blob service of the run's account.
func (*Blob) Start(ctx context.Context, pool *brokers.Pool, run int) (brokers.Broker, error) {
	a, err := openAccount(ctx, pool, run, blobService)
	if err != nil {
		return nil, err
	}
	return blobs{a}, nil
}

type blobs struct{ account }

// Fill makes the container, and leaves it empty.
func (b blobs) Fill(ctx context.Context, setup brokers.Setup) error {
	if _, err := b.do(ctx, http.MethodPut, setup.Entity, url.Values{"restype": {"container"}}, ""); err != nil {
		return fmt.Errorf("make the container %q: %w", setup.Entity, err)
	}
	return nil
}
