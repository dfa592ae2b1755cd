package remoting

// Requests to a name server.
const (
	PutKVConfig                = 100
	GetKVConfig                = 101
	DeleteKVConfig             = 102
	RegisterBroker             = 103
	UnregisterBroker           = 104
	GetRoute                   = 105
	GetClusterInfo             = 106
	WipeWritePerm              = 205
	GetAllTopics               = 206
	DeleteTopicInNamesrv       = 216
	RegisterTopic              = 217
	GetKVList                  = 219
	GetTopicsByCluster         = 224
	GetSystemTopicsFromNamesrv = 304
	UpdateNamesrvConfig        = 318
	GetNamesrvConfig           = 319
	QueryDataVersion           = 322
	AddWritePerm               = 327
	GetBrokerMemberGroup       = 901
	BrokerHeartbeat            = 904
)

// Requests of producers.
const (
	SendMessage            = 10
	EndTransaction         = 37
	SendMessageV2          = 310
	SendBatchMessage       = 320
	ResumeCheckHalfMessage = 323
	SendReplyMessage       = 324
	SendReplyMessageV2     = 325
	RecallMessage          = 370
)

// Requests of consumers.
const (
	PullMessage             = 11
	QueryConsumerOffset     = 14
	UpdateConsumerOffset    = 15
	SearchOffsetByTimestamp = 29
	GetMaxOffset            = 30
	GetMinOffset            = 31
	GetEarliestStoreTime    = 32
	Heartbeat               = 34
	UnregisterClient        = 35
	ConsumerSendBack        = 36
	GetConsumerList         = 38
	LockQueues              = 41
	UnlockQueues            = 42
	CheckClientConfig       = 46
	LitePullMessage         = 361
	QueryAssignment         = 400
	PopMessage              = 200050
	AckMessage              = 200051
	PeekMessage             = 200052
	ChangeInvisibleTime     = 200053
	Notification            = 200054
	PollingInfo             = 200055
	BatchAckMessage         = 200151
)

// Requests that a broker sends to its clients. Tools send 307 and 309 to the broker, which passes them on.
const (
	CheckTransactionState    = 39
	NotifyConsumerIDsChanged = 40
	ResetClientOffset        = 220
	GetClientStatus          = 221
	GetConsumerRunningInfo   = 307
	ConsumeMessageDirectly   = 309
	PushReplyMessage         = 326
)

// Requests of tools.
const (
	QueryMessage                = 12
	UpdateTopic                 = 17
	UpdateTopicList             = 18
	GetAllTopicConfig           = 21
	UpdateBrokerConfig          = 25
	GetBrokerConfig             = 26
	GetBrokerRuntimeInfo        = 28
	ViewMessageByID             = 33
	UpdateGroup                 = 200
	GetAllGroupConfig           = 201
	GetTopicStats               = 202
	GetConsumerConnections      = 203
	GetProducerConnections      = 204
	DeleteGroup                 = 207
	GetConsumeStats             = 208
	DeleteTopicInBroker         = 215
	ResetOffset                 = 222
	GetConsumerStatus           = 223
	UpdateGroupList             = 225
	QueryTopicConsumers         = 300
	QueryConsumeTimeSpan        = 303
	GetSystemTopicsFromBroker   = 305
	CleanExpiredQueues          = 306
	CloneGroupOffset            = 314
	ViewBrokerStats             = 315
	CleanUnusedTopics           = 316
	GetBrokerConsumeStats       = 317
	QueryConsumeQueue           = 321
	GetAllProducerInfo          = 328
	DeleteExpiredCommitLog      = 329
	QueryTopicsByConsumer       = 343
	QuerySubscriptionByConsumer = 345
	GetTopicConfig              = 351
	GetGroupConfig              = 352
	UpdateGroupForbidden        = 353
	SetMessageRequestMode       = 401
	DeleteTopicList             = 5002
	DeleteGroupList             = 5003
)

// Requests that only Apogee serves.
const (
	ListActors = 9001
	CrashActor = 9002
)
