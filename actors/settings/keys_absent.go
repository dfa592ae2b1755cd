package settings

func absentFeatureKeys() Section {
	return Section{"Other features", []Key{
		guard("fetchNamesrvAddrByAddressServer", "name servers from an address server", "false"),
		guard("fetchNameSrvAddrByDnsLookup", "one name server for each DNS record", "false"),
		guard("messageStorePlugIn", "a store plug-in, such as tiered storage", ""),
		guard("readOnlyCommitLogStorePaths", "a log spread over several directories", ""),
		guard("rejectTransactionMessage", "the refusal of transactions", "false"),
		guard("rejectPullConsumerEnable", "the refusal of pull consumers", "false"),
		guard("startAcceptSendRequestTimeStamp", "the refusal of sends until a set time", "0"),
	}}
}
