package main

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
)

// transactionalID stays the same across restarts, so that a new producer fences the old one.
func transactionalID() kgo.Opt {
	return kgo.TransactionalID("skewproxy-" + os.Getenv("SKEWPROXY_CLIENT"))
}

func produceInTransaction(client *kgo.Client, record *kgo.Record) error {
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	if err := produceRecord(client, record); err != nil {
		return err
	}
	return client.EndTransaction(context.Background(), kgo.TryCommit)
}

// kafkaTransformer completes a record with one transaction, which copies it to
// the output and commits its offset.
type kafkaTransformer struct {
	kafka
	session *kgo.GroupTransactSession
}

func (k *kafkaTransformer) Receive(ctx context.Context) (m *message, err error) {
	if k.client == nil {
		if k.session, err = kgo.NewGroupTransactSession(k.options(append(k.groupOptions(), transactionalID())...)...); err != nil {
			return nil, err
		}
		k.client = k.session.Client()
	}
	return k.poll(ctx, func(_ context.Context, record *kgo.Record) error {
		if err := k.forward(record); err != nil {
			k.Close() // a new session goes back to the committed offsets
			return errors.Join(errLockLost, err)
		}
		return nil
	})
}

// forward leaves time limits to the SDK, which can't be interrupted safely as it ends a transaction.
func (k *kafkaTransformer) forward(record *kgo.Record) error {
	if err := k.session.Begin(); err != nil {
		return err
	}
	if err := produceRecord(k.client, &kgo.Record{Topic: cmp.Or(k.Options["output"], k.Entity+"-out"), Value: record.Value}); err != nil {
		return err
	}
	committed, err := k.session.End(context.Background(), kgo.TryCommit)
	if err == nil && !committed {
		return errors.New("the transaction was aborted")
	}
	return err
}
