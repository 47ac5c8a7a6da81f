package kafka

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// alwaysMended lists the responses in which kfake sends what a real broker never does.
var alwaysMended = []kmsg.Key{kmsg.OffsetFetch, kmsg.CreateTopics, kmsg.DescribeTopicPartitions}

// mend returns a response's frame as a real broker would have written it. resp is
// an empty response of its kind and version.
func mend(frame []byte, resp kmsg.Response) []byte {
	const lengthSize, headerSize = 4, 8
	r := kbin.Reader{Src: frame[headerSize:]}
	if resp.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	if resp.ReadFrom(r.Src) != nil {
		return frame
	}
	switch resp := resp.(type) {
	case *kmsg.FetchResponse:
		restamp(resp)
	case *kmsg.OffsetFetchResponse:
		fillMetadata(resp)
	case *kmsg.CreateTopicsResponse:
		fillConfigSources(resp)
	case *kmsg.DescribeTopicPartitionsResponse:
		fillReplicaLists(resp)
	}
	header := len(frame) - len(r.Src)
	frame = resp.AppendTo(frame[:header:header])
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-lengthSize))
	return frame
}

// restamp corrects the checksums that kfake's stamping leaves stale.
func restamp(resp *kmsg.FetchResponse) {
	for _, topic := range resp.Topics {
		for _, partition := range topic.Partitions {
			stamp(partition.RecordBatches)
		}
	}
}

// fillMetadata makes a commit's missing metadata empty. kfake sends null, which
// some clients can't read.
func fillMetadata(resp *kmsg.OffsetFetchResponse) {
	for _, topic := range resp.Topics {
		for i := range topic.Partitions {
			if topic.Partitions[i].Metadata == nil {
				topic.Partitions[i].Metadata = new(string)
			}
		}
	}
}

// fillConfigSources says where a new topic's settings came from. kfake sends -1,
// which some clients can't read.
func fillConfigSources(resp *kmsg.CreateTopicsResponse) {
	for _, topic := range resp.Topics {
		for i := range topic.Configs {
			if topic.Configs[i].Source < 0 {
				topic.Configs[i].Source = int8(kmsg.ConfigSourceDynamicTopicConfig)
			}
		}
	}
}

// fillReplicaLists makes the lists of eligible leaders empty where kfake sends null.
func fillReplicaLists(resp *kmsg.DescribeTopicPartitionsResponse) {
	for _, topic := range resp.Topics {
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			p.EligibleLeaderReplicas = append([]int32{}, p.EligibleLeaderReplicas...)
			p.LastKnownELR = append([]int32{}, p.LastKnownELR...)
		}
	}
}
