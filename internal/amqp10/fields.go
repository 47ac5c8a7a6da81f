package amqp10

// The values of AttachRole and DispositionRole.
const (
	RoleSender   = false
	RoleReceiver = true
)

// The values of AttachSndSettleMode, whose default is SendMixed.
const (
	SendUnsettled = iota
	SendSettled
	SendMixed
)

// The values of AttachRcvSettleMode, whose default is ReceiveFirst.
const (
	ReceiveFirst = iota
	ReceiveSecond
)

// The fields of open.
const (
	OpenContainerID = iota
	OpenHostname
	OpenMaxFrameSize
	OpenChannelMax
	OpenIdleTimeout
	OpenOutgoingLocales
	OpenIncomingLocales
	OpenOfferedCapabilities
	OpenDesiredCapabilities
	OpenProperties
)

// The fields of begin.
const (
	BeginRemoteChannel = iota
	BeginNextOutgoingID
	BeginIncomingWindow
	BeginOutgoingWindow
	BeginHandleMax
	BeginOfferedCapabilities
	BeginDesiredCapabilities
	BeginProperties
)

// The fields of attach.
const (
	AttachName = iota
	AttachHandle
	AttachRole
	AttachSndSettleMode
	AttachRcvSettleMode
	AttachSource
	AttachTarget
	AttachUnsettled
	AttachIncompleteUnsettled
	AttachInitialDeliveryCount
	AttachMaxMessageSize
	AttachOfferedCapabilities
	AttachDesiredCapabilities
	AttachProperties
)

// The fields of flow.
const (
	FlowNextIncomingID = iota
	FlowIncomingWindow
	FlowNextOutgoingID
	FlowOutgoingWindow
	FlowHandle
	FlowDeliveryCount
	FlowLinkCredit
	FlowAvailable
	FlowDrain
	FlowEcho
	FlowProperties
)

// The fields of transfer.
const (
	TransferHandle = iota
	TransferDeliveryID
	TransferDeliveryTag
	TransferMessageFormat
	TransferSettled
	TransferMore
	TransferRcvSettleMode
	TransferState
	TransferResume
	TransferAborted
	TransferBatchable
)

// The fields of disposition.
const (
	DispositionRole = iota
	DispositionFirst
	DispositionLast
	DispositionSettled
	DispositionState
	DispositionBatchable
)

// The fields of detach.
const (
	DetachHandle = iota
	DetachClosed
	DetachError
)

// EndError is the index of the one field of end.
const EndError = 0

// CloseError is the index of the one field of close.
const CloseError = 0

// The fields of error.
const (
	ErrorCondition = iota
	ErrorDescription
	ErrorInfo
)

// RejectedError is the index of the one field of rejected.
const RejectedError = 0

// The fields of modified.
const (
	ModifiedDeliveryFailed = iota
	ModifiedUndeliverableHere
	ModifiedAnnotations
)

// The fields of source.
const (
	SourceAddress = iota
	SourceDurable
	SourceExpiryPolicy
	SourceTimeout
	SourceDynamic
	SourceDynamicNodeProperties
	SourceDistributionMode
	SourceFilter
	SourceDefaultOutcome
	SourceOutcomes
	SourceCapabilities
)

// The fields of target.
const (
	TargetAddress = iota
	TargetDurable
	TargetExpiryPolicy
	TargetTimeout
	TargetDynamic
	TargetDynamicNodeProperties
	TargetCapabilities
)

// The fields of transactional-state.
const (
	TransactionalStateID = iota
	TransactionalStateOutcome
)

// SASLMechanismsOffered is the index of the one field of sasl-mechanisms.
const SASLMechanismsOffered = 0

// The fields of sasl-init.
const (
	SASLInitMechanism = iota
	SASLInitResponse
	SASLInitHostname
)

// The fields of sasl-outcome.
const (
	SASLOutcomeCode = iota
	SASLOutcomeData
)

// The fields of header.
const (
	HeaderDurable = iota
	HeaderPriority
	HeaderTTL
	HeaderFirstAcquirer
	HeaderDeliveryCount
)

// The fields of properties.
const (
	PropertiesMessageID = iota
	PropertiesUserID
	PropertiesTo
	PropertiesSubject
	PropertiesReplyTo
	PropertiesCorrelationID
	PropertiesContentType
	PropertiesContentEncoding
	PropertiesAbsoluteExpiryTime
	PropertiesCreationTime
	PropertiesGroupID
	PropertiesGroupSequence
	PropertiesReplyToGroupID
)
