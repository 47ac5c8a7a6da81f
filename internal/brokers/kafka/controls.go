package kafka

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The controls edit a request before kfake handles it. Their signature is kfake's.

// createForOldClients makes a topic appear for a request that is too old to say
// whether it should, as a real broker does.
func createForOldClients(req kmsg.Request) (kmsg.Response, error, bool) { //nolint:revive,staticcheck
	if metadata := req.(*kmsg.MetadataRequest); metadata.Version < 4 {
		metadata.AllowAutoTopicCreation = true
	}
	return nil, nil, false
}

// Where a record batch keeps what stamping changes.
const (
	batchLengthAt, batchCRCAt, batchAttributesAt = 8, 17, 21
	batchHeaderSize                              = 61
	logAppendTime                                = 0x08
)

// stampBatches stands in for message.timestamp.type=LogAppendTime, which kfake
// ignores. It does stamp a batch that arrives with the attribute.
func stampBatches(req kmsg.Request) (kmsg.Response, error, bool) { //nolint:revive,staticcheck
	for _, topic := range req.(*kmsg.ProduceRequest).Topics {
		for _, partition := range topic.Partitions {
			stamp(partition.Records)
		}
	}
	return nil, nil, false
}

// stamp gives batches the attribute and a checksum that agrees, in place.
func stamp(batches []byte) {
	for len(batches) >= batchHeaderSize {
		size := int64(binary.BigEndian.Uint32(batches[batchLengthAt:])) + batchLengthAt + 4
		if size < batchHeaderSize || size > int64(len(batches)) {
			return
		}
		batches[batchAttributesAt+1] |= logAppendTime
		sum := crc32.Checksum(batches[batchAttributesAt:size], crc32.MakeTable(crc32.Castagnoli))
		binary.BigEndian.PutUint32(batches[batchCRCAt:], sum)
		batches = batches[size:]
	}
}
