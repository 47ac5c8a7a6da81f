package frame

import "testing"

// The entries are written out as RabbitMQ encodes them, each type before the key that is wanted.
const everyType = "\x01aV" + "\x01bb\xff" + "\x01cs\x00\x01" + "\x01df\x00\x00\x00\x00" + "\x01eD\x01\x00\x00\x00\x02" +
	"\x01fT\x00\x00\x00\x00\x00\x00\x00\x03" + "\x01gS\x00\x00\x00\x02hi" + "\x01hA\x00\x00\x00\x02t\x01" +
	"\x05innerF\x00\x00\x00\x05\x02ont\x01" + "\x05countI\x00\x00\x01\x02"

func TestTable(t *testing.T) {
	table := Table(everyType)
	if count, on := table.Uint("count"), table.Table("inner").Uint("on"); count != 258 || on != 1 {
		t.Errorf("count %d, inner.on %d", count, on)
	}
	for _, absent := range []uint64{table.Uint("on"), table.Uint("g"), table[:len(table)-1].Uint("count"), Table("\x01z?" + everyType).Uint("count")} {
		if absent != 0 {
			t.Errorf("found %d", absent)
		}
	}
}

func TestContentIsFoundBehindEveryOtherProperty(t *testing.T) {
	payload := Build(0, 60<<16, uint64(9), uint16(0xFFFC), "text/plain", "gzip", []byte(everyType), uint8(2), uint8(5),
		"correlation", "reply-to", "60000", "m1", uint64(1234), "type", "user", "app", "").Payload()
	c, err := ReadContent(payload)
	if err != nil || c.Size != 9 || string(c.MessageID) != "m1" || c.Timestamp.Get() != 1234 || c.Headers.Uint("count") != 258 {
		t.Errorf("%+v, %v", c, err)
	}
}

func TestCallThatAsksForNoAnswerIsANotice(t *testing.T) {
	for bits, want := range map[uint8]Role{0b01111: Call, 0b10000: Notice} {
		a, err := ReadMethod(Build(1, QueueDeclare, uint16(0), "q", bits, []byte{}).Payload())
		if err != nil || a.Role != want || string(a.Names[0]) != "q" {
			t.Errorf("bits %b: %+v, %v", bits, a, err)
		}
	}
}

func FuzzPayload(f *testing.F) {
	f.Add([]byte(everyType))
	f.Add(Build(1, BasicDeliver, "c", uint64(1), uint8(1), "", "q").Payload())
	f.Add(Build(1, 60<<16, uint64(2), uint16(1<<13|1<<6), []byte(everyType), uint64(1)).Payload())
	f.Fuzz(func(t *testing.T, payload []byte) {
		Table(payload).Table("inner").Uint("on")
		if a, err := ReadMethod(payload); err == nil && a.Tag != nil && len(a.Tag) != 8 {
			t.Errorf("a tag of %d bytes", len(a.Tag))
		}
		if c, err := ReadContent(payload); err == nil && c.Timestamp != nil && len(c.Timestamp) != 8 {
			t.Errorf("a timestamp of %d bytes", len(c.Timestamp))
		}
	})
}
