package remoting

// Response statuses.
const (
	Success                   = 0
	SystemError               = 1
	RequestCodeNotSupported   = 3
	FlushDiskTimeout          = 10
	SlaveNotAvailable         = 11
	FlushSlaveTimeout         = 12
	MessageIllegal            = 13
	ServiceNotAvailable       = 14
	NoPermission              = 16
	TopicNotExist             = 17
	PullNotFound              = 19
	PullRetryImmediately      = 20
	PullOffsetMoved           = 21
	QueryNotFound             = 22
	SubscriptionParseFailed   = 23
	SubscriptionNotExist      = 24
	SubscriptionNotLatest     = 25
	SubscriptionGroupNotExist = 26
	InvalidParameter          = 29
	ConsumerNotOnline         = 206
	ConsumeMsgTimeout         = 207
	NoMessage                 = 208
	PollingFull               = 209
	PollingTimeout            = 210
	IllegalOperation          = 604
	UserNotExist              = 3001
	PolicyNotExist            = 3002
)
