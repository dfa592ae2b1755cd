package settings

func replicationKeys() Section {
	return Section{"Replication", []Key{
		guard("brokerRole", "replication", "ASYNC_MASTER"),
		guard("brokerId", "a replica's role", "0"),
		guard("haMasterAddress", "a replica's role", ""),
		guard("asyncLearner", "a replica's role", "false"),
		guard("duplicationEnable", "a replica's role", "false"),
		guard("totalReplicas", "more than one copy", "1"),
		guard("inSyncReplicas", "more than one copy", "1"),
		guard("minInSyncReplicas", "more than one copy", "1"),
		guard("allAckInSyncStateSet", "more than one copy", "false"),
		guard("enableDLegerCommitLog", "automatic failover", "false"),
		guard("enableControllerMode", "automatic failover", "false"),
		guard("enableControllerInNamesrv", "automatic failover", "false"),
		guard("enableSlaveActingMaster", "a replica that stands in for its master", "false"),
		guard("supportActingMaster", "a replica that stands in for its master", "false"),
	}}
}

// Replication is how a broker shares its log.
type Replication struct{}
