package runner

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario"
)

var notInFolder = regexp.MustCompile(`[^\pL\pN_]+`)

// Folder names the folder of the run at index i. No two indexes share one.
func Folder(i int, name string) string {
	slug := []rune(strings.Trim(notInFolder.ReplaceAllString(name, "-"), "-"))
	return fmt.Sprintf("%03d-%s", i+1, strings.TrimPrefix(string(slug[max(0, len(slug)-48):]), "-"))
}

// All runs several scenarios, so many at a time, with one pool of brokers. It
// calls done with each result, one at a time. After an error, or when ctx ends,
// no further run begins; the results so far are returned in order.
func All(ctx context.Context, scenarios []*scenario.Scenario, o Options, parallel int, done func(report.Run)) ([]report.Run, error) {
	o.Pool = new(brokers.Pool)
	runs := make([]report.Run, len(scenarios))
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	var mu sync.Mutex
	for i, sc := range scenarios {
		group.Go(func() (err error) {
			if failed.Err() != nil {
				return nil
			}
			o := o
			o.Folder = Folder(i, sc.Name)
			if runs[i], err = Run(ctx, sc, o); runs[i].Verdict != "" {
				mu.Lock()
				defer mu.Unlock()
				done(runs[i])
			}
			return err
		})
	}
	err := errors.Join(group.Wait(), o.Pool.Close())
	return slices.DeleteFunc(runs, func(r report.Run) bool { return r.Verdict == "" }), err
}
