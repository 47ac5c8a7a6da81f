package amqp10

import "strings"

// Kind is a described type of the specification, by its descriptor's code.
type Kind uint8

// The performatives, delivery states, termini, SASL frames and message sections.
const (
	Unknown               Kind = 0
	Open                  Kind = 0x10
	Begin                 Kind = 0x11
	Attach                Kind = 0x12
	Flow                  Kind = 0x13
	Transfer              Kind = 0x14
	Disposition           Kind = 0x15
	Detach                Kind = 0x16
	End                   Kind = 0x17
	Close                 Kind = 0x18
	Error                 Kind = 0x1d
	Received              Kind = 0x23
	Accepted              Kind = 0x24
	Rejected              Kind = 0x25
	Released              Kind = 0x26
	Modified              Kind = 0x27
	Source                Kind = 0x28
	Target                Kind = 0x29
	Coordinator           Kind = 0x30
	TransactionalState    Kind = 0x34
	SASLMechanisms        Kind = 0x40
	SASLInit              Kind = 0x41
	SASLChallenge         Kind = 0x42
	SASLResponse          Kind = 0x43
	SASLOutcome           Kind = 0x44
	Header                Kind = 0x70
	DeliveryAnnotations   Kind = 0x71
	MessageAnnotations    Kind = 0x72
	Properties            Kind = 0x73
	ApplicationProperties Kind = 0x74
	Data                  Kind = 0x75
	Sequence              Kind = 0x76
	AMQPValue             Kind = 0x77
	Footer                Kind = 0x78
)

var symbols = map[Kind]string{
	Open:                  "amqp:open:list",
	Begin:                 "amqp:begin:list",
	Attach:                "amqp:attach:list",
	Flow:                  "amqp:flow:list",
	Transfer:              "amqp:transfer:list",
	Disposition:           "amqp:disposition:list",
	Detach:                "amqp:detach:list",
	End:                   "amqp:end:list",
	Close:                 "amqp:close:list",
	Error:                 "amqp:error:list",
	Received:              "amqp:received:list",
	Accepted:              "amqp:accepted:list",
	Rejected:              "amqp:rejected:list",
	Released:              "amqp:released:list",
	Modified:              "amqp:modified:list",
	Source:                "amqp:source:list",
	Target:                "amqp:target:list",
	Coordinator:           "amqp:coordinator:list",
	TransactionalState:    "amqp:transactional-state:list",
	SASLMechanisms:        "amqp:sasl-mechanisms:list",
	SASLInit:              "amqp:sasl-init:list",
	SASLChallenge:         "amqp:sasl-challenge:list",
	SASLResponse:          "amqp:sasl-response:list",
	SASLOutcome:           "amqp:sasl-outcome:list",
	Header:                "amqp:header:list",
	DeliveryAnnotations:   "amqp:delivery-annotations:map",
	MessageAnnotations:    "amqp:message-annotations:map",
	Properties:            "amqp:properties:list",
	ApplicationProperties: "amqp:application-properties:map",
	Data:                  "amqp:data:binary",
	Sequence:              "amqp:amqp-sequence:list",
	AMQPValue:             "amqp:amqp-value:*",
	Footer:                "amqp:footer:map",
}

// String returns the specification's name, such as "transfer".
func (k Kind) String() string {
	name, _, _ := strings.Cut(strings.TrimPrefix(symbols[k], "amqp:"), ":")
	if name == "" {
		return "unknown"
	}
	return name
}

// Kind returns what v's descriptor, a code or a symbol, says it is.
func (v Value) Kind() Kind {
	if v.code != codeDescribed || len(v.data) == 0 {
		return Unknown
	}
	if v.data[0] == codeSmallUlong {
		return Kind(v.data[1])
	}
	descriptor, _ := v.Described()
	if code := descriptor.Int(); code > 0 && code <= int64(Footer) {
		return Kind(code)
	}
	for kind, symbol := range symbols {
		if descriptor.Is(symbol) {
			return kind
		}
	}
	return Unknown
}
