package amqp10

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"
)

var sample = Message{
	Annotations: Map(Symbol("x-opt-locked-until"), Timestamp(time.UnixMilli(1000))),
	Properties:  List(String("id")),
	Rest:        DataBody([]byte("body")),
}.Append(nil)

var transfer = Frame{Channel: 3, Body: Compose(Transfer, Fields{TransferDeliveryID: Uint(7)}), Payload: sample}.Append(nil)

func TestFindingAndPatchingAllocatesNothing(t *testing.T) {
	b := bytes.Clone(transfer)
	var until Value
	allocations := testing.AllocsPerRun(9, func() {
		var fields Fields
		frame, _ := ParseFrame(b)
		if frame.Body.Kind() == Transfer && fields.Read(frame.Body) == nil {
			m, _ := ParseMessage(frame.Payload)
			until = m.Annotations.Get("x-opt-locked-until")
			until.Patch(until.Int() + fields[TransferDeliveryID].Int())
		}
	})
	if allocations != 0 || until.Int() != 1070 {
		t.Errorf("%v allocations, and the time is %d", allocations, until.Int())
	}
}

func TestTransfersFitAndAddUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		message := rapid.SliceOfN(rapid.Byte(), 0, 3000).Draw(t, "message")
		message = bytes.Repeat(message, rapid.IntRange(1, 100).Draw(t, "copies"))
		limit := rapid.IntRange(MinMaxFrameSize, 1000).Draw(t, "limit")
		var stream bytes.Buffer
		for _, frame := range Transfers(1, Fields{TransferHandle: Uint(2)}, message, limit) {
			stream.Write(frame.Append(nil))
		}
		var got []byte
		for more := true; more; {
			frame, err := ReadFrame(iotest.HalfReader(&stream), limit)
			if err != nil {
				t.Fatal(err)
			}
			got, more = append(got, frame.Payload...), frame.Body.Field(TransferMore).Bool()
		}
		if !bytes.Equal(got, message) || stream.Len() > 0 {
			t.Fatalf("%d bytes came back as %d", len(message), len(got))
		}
	})
}

func TestReadFrameSaysWhatIsWrong(t *testing.T) {
	for input, want := range map[string]string{
		"":                                 io.EOF.Error(),
		string(transfer[:20]):              io.ErrUnexpectedEOF.Error(),
		"\xff\xff\xff\xff\x02\x00\x00\x00": "above the limit of 1000",
		"\x00\x00\x00\x08\x01\x00\x00\x00": "malformed",
		"\x00\x00\x00\x08\x03\x00\x00\x00": "malformed",
	} {
		if _, err := ReadFrame(strings.NewReader(input), 1000); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("% x gave %v, want %q", input, err, want)
		}
	}
}

func TestMessageCutShort(t *testing.T) {
	m, err := ParseMessage(sample[:len(sample)-2])
	if err != nil || !m.Properties.Field(PropertiesMessageID).Is("id") || !m.Value().IsNull() {
		t.Errorf("cut in its body: %+v, %v", m, err)
	}
	m, err = ParseMessage(sample[:m.Annotations.Size()+5])
	if !errors.Is(err, ErrShort) || m.Annotations.IsNull() || !m.Properties.IsNull() {
		t.Errorf("cut in its properties: %+v, %v", m, err)
	}
}

func FuzzFrame(f *testing.F) {
	f.Add(transfer)
	f.Add(Frame{}.Append(nil))
	f.Add(Frame{Type: FrameSASL, Extended: []byte("more"), Body: Compose(SASLInit, Fields{Symbol("PLAIN")})}.Append(nil))
	f.Fuzz(func(t *testing.T, b []byte) {
		if frame, err := ParseFrame(b); err == nil && !bytes.Equal(frame.Append(nil), b) {
			t.Fatalf("% x came back as % x", b, frame.Append(nil))
		}
	})
}

func FuzzMessage(f *testing.F) {
	f.Add(sample)
	f.Add(Describe(Header, List()).Append(Describe(Properties, List()).Append(nil)))
	f.Fuzz(func(t *testing.T, b []byte) {
		m, _ := ParseMessage(b)
		_ = m.Value()
		ordered := m.Append(nil)
		again, _ := ParseMessage(ordered)
		if len(ordered) != len(b) || !bytes.Equal(again.Append(nil), ordered) {
			t.Fatalf("% x came back as % x", b, ordered)
		}
	})
}
