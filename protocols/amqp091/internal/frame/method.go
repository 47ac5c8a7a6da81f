package frame

import "fmt"

// Method is a class id followed by a method id.
type Method uint32

// The methods that the relay refers to by name.
const (
	ConnectionStartOk   Method = 10<<16 | 11
	ConnectionSecureOk  Method = 10<<16 | 21
	ConnectionTune      Method = 10<<16 | 30
	ConnectionTuneOk    Method = 10<<16 | 31
	ConnectionOpen      Method = 10<<16 | 40
	ConnectionClose     Method = 10<<16 | 50
	ConnectionCloseOk   Method = 10<<16 | 51
	ConnectionBlocked   Method = 10<<16 | 60
	ConnectionUnblocked Method = 10<<16 | 61
	ConnectionSecret    Method = 10<<16 | 70
	ChannelOpen         Method = 20<<16 | 10
	ChannelClose        Method = 20<<16 | 40
	ChannelCloseOk      Method = 20<<16 | 41
	ExchangeDeclare     Method = 40<<16 | 10
	ExchangeDelete      Method = 40<<16 | 20
	ExchangeBind        Method = 40<<16 | 30
	ExchangeUnbind      Method = 40<<16 | 40
	ExchangeUnbindOk    Method = 40<<16 | 51
	QueueDeclare        Method = 50<<16 | 10
	QueueDeclareOk      Method = 50<<16 | 11
	QueueBind           Method = 50<<16 | 20
	QueuePurge          Method = 50<<16 | 30
	QueueDelete         Method = 50<<16 | 40
	QueueUnbind         Method = 50<<16 | 50
	BasicQos            Method = 60<<16 | 10
	BasicConsume        Method = 60<<16 | 20
	BasicConsumeOk      Method = 60<<16 | 21
	BasicCancel         Method = 60<<16 | 30
	BasicCancelOk       Method = 60<<16 | 31
	BasicPublish        Method = 60<<16 | 40
	BasicReturn         Method = 60<<16 | 50
	BasicDeliver        Method = 60<<16 | 60
	BasicGet            Method = 60<<16 | 70
	BasicGetOk          Method = 60<<16 | 71
	BasicGetEmpty       Method = 60<<16 | 72
	BasicAck            Method = 60<<16 | 80
	BasicReject         Method = 60<<16 | 90
	BasicRecoverAsync   Method = 60<<16 | 100
	BasicRecover        Method = 60<<16 | 110
	BasicNack           Method = 60<<16 | 120
	ConfirmSelect       Method = 85<<16 | 10
	TxSelect            Method = 90<<16 | 10
	TxCommit            Method = 90<<16 | 20
	TxRollback          Method = 90<<16 | 30
)

// Role says whether a method has an answer, is an answer, or carries a message.
type Role uint8

// The roles.
const (
	Notice  Role = iota // it has no answer
	Call                // it has an answer, unless it asks for none
	Answer              // it answers the oldest open call of its channel
	Carrier             // a content header and a body follow
)

type spec struct {
	name string
	role Role
	// layout gives the leading fields: a digit skips that many bytes, s is one of
	// Names, and the capitals are the other fields of Args.
	layout string
	noWait byte // the bit that asks for no answer
}

var specs = map[Method]*spec{
	10<<16 | 10:         {name: "connection.start"},
	ConnectionStartOk:   {"connection.start-ok", Call, "P", 0},
	10<<16 | 20:         {name: "connection.secure", role: Answer},
	ConnectionSecureOk:  {name: "connection.secure-ok", role: Call},
	ConnectionTune:      {name: "connection.tune", role: Answer},
	ConnectionTuneOk:    {"connection.tune-ok", Notice, "2FN", 0},
	ConnectionOpen:      {name: "connection.open", role: Call},
	10<<16 | 41:         {name: "connection.open-ok", role: Answer},
	ConnectionClose:     {"connection.close", Call, "NsC", 0},
	ConnectionCloseOk:   {name: "connection.close-ok", role: Answer},
	ConnectionBlocked:   {name: "connection.blocked"},
	ConnectionUnblocked: {name: "connection.unblocked"},
	ConnectionSecret:    {name: "connection.update-secret", role: Call},
	10<<16 | 71:         {name: "connection.update-secret-ok", role: Answer},

	ChannelOpen:    {name: "channel.open", role: Call},
	20<<16 | 11:    {name: "channel.open-ok", role: Answer},
	20<<16 | 20:    {name: "channel.flow", role: Call},
	20<<16 | 21:    {name: "channel.flow-ok", role: Answer},
	ChannelClose:   {"channel.close", Call, "NsC", 0},
	ChannelCloseOk: {name: "channel.close-ok", role: Answer},
	30<<16 | 10:    {name: "access.request", role: Call},
	30<<16 | 11:    {name: "access.request-ok", role: Answer},

	ExchangeDeclare:  {"exchange.declare", Call, "2ssB", 1 << 4},
	40<<16 | 11:      {name: "exchange.declare-ok", role: Answer},
	ExchangeDelete:   {"exchange.delete", Call, "2sB", 1 << 1},
	40<<16 | 21:      {name: "exchange.delete-ok", role: Answer},
	ExchangeBind:     {"exchange.bind", Call, "2sssB", 1},
	40<<16 | 31:      {name: "exchange.bind-ok", role: Answer},
	ExchangeUnbind:   {"exchange.unbind", Call, "2sssB", 1},
	ExchangeUnbindOk: {name: "exchange.unbind-ok", role: Answer},

	QueueDeclare:   {"queue.declare", Call, "2sB", 1 << 4},
	QueueDeclareOk: {"queue.declare-ok", Answer, "s", 0},
	QueueBind:      {"queue.bind", Call, "2sssB", 1},
	50<<16 | 21:    {name: "queue.bind-ok", role: Answer},
	QueuePurge:     {"queue.purge", Call, "2sB", 1},
	50<<16 | 31:    {name: "queue.purge-ok", role: Answer},
	QueueDelete:    {"queue.delete", Call, "2sB", 1 << 2},
	50<<16 | 41:    {name: "queue.delete-ok", role: Answer},
	QueueUnbind:    {"queue.unbind", Call, "2s", 0},
	50<<16 | 51:    {name: "queue.unbind-ok", role: Answer},

	BasicQos:          {name: "basic.qos", role: Call},
	60<<16 | 11:       {name: "basic.qos-ok", role: Answer},
	BasicConsume:      {"basic.consume", Call, "2ssB", 1 << 3},
	BasicConsumeOk:    {"basic.consume-ok", Answer, "s", 0},
	BasicCancel:       {"basic.cancel", Call, "sB", 1},
	BasicCancelOk:     {"basic.cancel-ok", Answer, "s", 0},
	BasicPublish:      {"basic.publish", Carrier, "2ssB", 0},
	BasicReturn:       {"basic.return", Carrier, "Nsss", 0},
	BasicDeliver:      {"basic.deliver", Carrier, "sTB", 0},
	BasicGet:          {"basic.get", Call, "2sB", 0},
	BasicGetOk:        {"basic.get-ok", Carrier, "TB", 0},
	BasicGetEmpty:     {name: "basic.get-empty", role: Answer},
	BasicAck:          {"basic.ack", Notice, "TB", 0},
	BasicReject:       {"basic.reject", Notice, "TB", 0},
	BasicRecoverAsync: {name: "basic.recover-async"},
	BasicRecover:      {name: "basic.recover", role: Call},
	60<<16 | 111:      {name: "basic.recover-ok", role: Answer},
	BasicNack:         {"basic.nack", Notice, "TB", 0},

	ConfirmSelect: {"confirm.select", Call, "B", 1},
	85<<16 | 11:   {name: "confirm.select-ok", role: Answer},
	TxSelect:      {name: "tx.select", role: Call},
	90<<16 | 11:   {name: "tx.select-ok", role: Answer},
	TxCommit:      {name: "tx.commit", role: Call},
	90<<16 | 21:   {name: "tx.commit-ok", role: Answer},
	TxRollback:    {name: "tx.rollback", role: Call},
	90<<16 | 31:   {name: "tx.rollback-ok", role: Answer},
}

// String returns the method's name, or its two ids if it is unknown.
func (m Method) String() string {
	if s := specs[m]; s != nil {
		return s.name
	}
	return fmt.Sprintf("%d.%d", m>>16, m&0xFFFF)
}

// Args is a method with the fields that the proxy reads. An unknown method is a
// Notice with none.
type Args struct {
	Method Method
	Name   string
	// Role is Notice for a call that asks for no answer.
	Role Role
	// Names are the leading short strings, in order: a queue, an exchange, a tag.
	Names [3][]byte
	// Tag is a delivery tag, and Bits the octet of flags, as it stands in the frame.
	Tag  Counter
	Bits []byte
	// Number is a reply code or the heartbeat interval.
	Number     uint16
	FrameMax   uint32
	Properties Table // the client's
	// Cause is the method that caused a close, or 0.
	Cause Method
}

// Bit reports the flag at index i, in the order that the method lists them.
func (a *Args) Bit(i int) bool { return len(a.Bits) > 0 && a.Bits[0]&(1<<i) != 0 }

// ReadMethod reads the payload of a method frame.
func ReadMethod(payload []byte) (Args, error) {
	r := reader{rest: payload}
	a := Args{Method: Method(r.uint(4))}
	s := specs[a.Method]
	if s == nil {
		s = &spec{name: a.Method.String()}
	}
	a.Name, a.Role = s.name, s.role
	names := 0
	for _, field := range []byte(s.layout) {
		switch field {
		case 's':
			a.Names[names] = r.shortString()
			names++
		case 'T':
			a.Tag = r.take(8)
		case 'B':
			a.Bits = r.take(1)
		case 'N':
			a.Number = uint16(r.uint(2))
		case 'F':
			a.FrameMax = uint32(r.uint(4))
		case 'C':
			a.Cause = Method(r.uint(4))
		case 'P':
			a.Properties = r.longString()
		default:
			r.take(uint64(field - '0'))
		}
	}
	if r.truncated {
		return a, Malformed("the method " + a.Name + " is cut short")
	}
	if s.noWait != 0 && a.Bits[0]&s.noWait != 0 {
		a.Role = Notice
	}
	return a, nil
}
