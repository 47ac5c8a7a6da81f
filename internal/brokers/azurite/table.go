package azurite

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

// Table is the options of a table proxy's local broker.
type Table struct{}

// Start returns the table service of the run's account.
func (*Table) Start(ctx context.Context, pool *brokers.Pool, run int) (brokers.Broker, error) {
	a, err := openAccount(ctx, pool, run, tableService)
	if err != nil {
		return nil, err
	}
	return tables{a}, nil
}

type tables struct{ account }

// Fill makes the table, and leaves it empty.
func (t tables) Fill(ctx context.Context, setup brokers.Setup) error {
	body, err := json.Marshal(map[string]string{"TableName": setup.Entity})
	if err == nil {
		_, err = t.do(ctx, http.MethodPost, "Tables", nil, string(body))
	}
	if err != nil {
		return fmt.Errorf("make the table %q: %w", setup.Entity, err)
	}
	return nil
}
