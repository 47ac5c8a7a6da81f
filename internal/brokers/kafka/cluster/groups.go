package cluster

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// lastCommitByName is the last version of OffsetCommit that names its topics.
const lastCommitByName = 9

// CommitStart commits offset 0 for a group on every partition of a topic, as if the group had run before.
func (t *Topics) CommitStart(ctx context.Context, topic, group string) error {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), lastCommitByName)
	client, err := t.connect(kgo.MaxVersions(versions))
	if err != nil {
		return err
	}
	defer client.Close()
	partitions, err := ensure(ctx, client, topic, cmp.Or(t.Partitions, -1))
	for err == nil {
		if err = commitStart(ctx, client, topic, group, partitions); !kerr.IsRetriable(err) {
			break
		}
		err = pause(ctx)
	}
	if err != nil {
		return fmt.Errorf("commit offsets for the group %q: %w", group, err)
	}
	return nil
}

func commitStart(ctx context.Context, client *kgo.Client, topic, group string, partitions int) error {
	request, offsets := kmsg.NewPtrOffsetCommitRequest(), kmsg.NewOffsetCommitRequestTopic()
	for i := range partitions {
		offset := kmsg.NewOffsetCommitRequestTopicPartition()
		offset.Partition = int32(i)
		offsets.Partitions = append(offsets.Partitions, offset)
	}
	offsets.Topic = topic
	request.Group, request.Topics = group, append(request.Topics, offsets)
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, answer := range response.Topics {
		for _, partition := range answer.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
		}
	}
	return err
}
