package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

// reopenDelay is the pause before a client that has failed for good is replaced.
const reopenDelay = 250 * time.Millisecond

var errAborted = errors.New("the transaction was aborted")

// unknown marks the error of a commit, which may have taken effect.
func unknown(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", contract.ErrUnknown, err)
}

func produceInTransactions(ctx context.Context, d *contract.Driver) error {
	client, err := configure(d).connect()
	if err != nil {
		return err
	}
	for id := range d.IDs(ctx) {
		err := d.Do(contract.Call{Op: "publish", Name: "ProduceSync", ID: id}, func() error { return commitOne(ctx, d, client, id) })
		if err == nil {
			continue
		}
		abort := func() error { return client.EndTransaction(ctx, kgo.TryAbort) }
		if d.Do(contract.Call{Op: "transact", Name: "EndTransaction"}, abort) != nil || errors.Is(err, errFatal) {
			client.Close()
			if client, err = configure(d).connect(); err != nil {
				return err
			}
		}
	}
	client.Close()
	return nil
}

var errFatal = errors.New("the producer can't begin a transaction")

func commitOne(ctx context.Context, d *contract.Driver, client *kgo.Client, id string) error {
	if err := client.BeginTransaction(); err != nil {
		return fmt.Errorf("%w: %w", errFatal, err)
	}
	if err := client.ProduceSync(ctx, kgo.StringRecord(id)).FirstErr(); err != nil {
		return err
	}
	return d.Do(contract.Call{Op: "transact", Name: "EndTransaction", ID: id}, func() error { return unknown(client.EndTransaction(ctx, kgo.TryCommit)) })
}

// transform makes a new session whenever one returns an error, which the SDK says is fatal.
func transform(ctx context.Context, d *contract.Driver) error {
	c := configure(d)
	for committed := map[string]bool{}; c.err == nil && d.More(ctx, len(committed)); {
		session, err := kgo.NewGroupTransactSession(c.opts...)
		if err != nil {
			return err
		}
		err = transformAll(ctx, d, session, committed)
		if session.Close(); err != nil {
			contract.Sleep(ctx, reopenDelay)
		}
	}
	return c.err
}

func transformAll(ctx context.Context, d *contract.Driver, session *kgo.GroupTransactSession, committed map[string]bool) error {
	for d.More(ctx, len(committed)) {
		for record := range poll(ctx, d, session.PollRecords).RecordsAll() {
			id := string(record.Value)
			if err := session.Begin(); err != nil {
				d.Error("transact", "", err)
				return err
			}
			if !d.Handle(ctx, id) {
				return nil
			}
			err := d.Do(contract.Call{Op: "publish", Name: "ProduceSync", ID: id}, func() error { return transformOne(ctx, d, session, id) })
			if err == nil {
				committed[id] = true
			} else if !errors.Is(err, errAborted) { // after an abort, the session has gone back by itself
				return err
			}
		}
	}
	return nil
}

func transformOne(ctx context.Context, d *contract.Driver, session *kgo.GroupTransactSession, id string) error {
	output := &kgo.Record{Topic: cmp.Or(d.Options["output"], d.Entity+"-out"), Value: []byte(id)}
	if err := session.ProduceSync(ctx, output).FirstErr(); err != nil {
		abortErr := d.Do(contract.Call{Op: "transact", Name: "End"}, func() error {
			_, err := session.End(ctx, kgo.TryAbort)
			return err
		})
		return errors.Join(err, cmp.Or(abortErr, errAborted))
	}
	return d.Do(contract.Call{Op: "transact", Name: "End", ID: id}, func() error {
		committed, err := session.End(ctx, kgo.TryCommit)
		if err == nil && !committed {
			return errAborted
		}
		return unknown(err)
	})
}
