// Package replication is how replicas share one commit log: the protocol between them, and the rules that say
// what is committed and where two logs part. The rules use no socket and no clock. PROTOCOL.md describes the bytes.
package replication

import "context"

// Assignment is what a controller has committed about one group of replicas. Nodes are named by any text that is
// unique in the group.
//
// The controller must keep these rules:
//   - Each election raises Epoch, above the [Status.LogEpoch] of every replica, even if it picks the same node again.
//   - It elects a member of InSync whose [Status.Suspect] is false. Only a group's first master may be any node;
//     if one of them is not [Status.Blank], it must be that one, or the others' log is refused by it.
//   - An election may drop members from InSync, and keeps the new master in it. Only a proposal adds any.
//   - Within an epoch only [Controller.ProposeInSync] changes InSync, and each change raises Version.
type Assignment struct {
	Epoch   uint32
	Version uint64 // of InSync
	// Master is empty while the group has none. MasterAddr is the host and port on which it replicates.
	Master, MasterAddr string
	// InSync includes the master. While it has fewer than MinInSync members nothing is committed and writes are
	// refused, but followers may join. The master never proposes to shrink it below that.
	InSync    []string
	MinInSync int
}

// Supersedes tells whether a is later than b.
func (a Assignment) Supersedes(b Assignment) bool {
	return a.Epoch > b.Epoch || a.Epoch == b.Epoch && a.Version > b.Version
}

// Controller is what a master needs from whoever elected it.
type Controller interface {
	// ProposeInSync replaces the in-sync set, provided that the group still has this epoch and version. It then raises
	// the version, even if the set is the same. Whether or not it did, it returns the group's committed assignment.
	// An error leaves the outcome open, and is quoted to producers if it stops writes. The master makes one call at a
	// time, on a goroutine of its own, and tries again by itself. The call must end when ctx does.
	ProposeInSync(ctx context.Context, epoch uint32, version uint64, inSync []string) (Assignment, error)
}

// Role is what a replica is doing.
type Role string

// The roles. An idle replica serves reads of what it knows to be committed, like a follower.
const (
	Idle     Role = "idle"
	Follower Role = "follower"
	Master   Role = "master"
)

// Status is a replica's account of itself.
type Status struct {
	Role  Role
	Epoch uint32 // of the assignment in force
	// Serving is set on a master from when its epoch record is committed and applied.
	Serving bool
	// NeedsEpoch is set on a node that is assigned as master of an epoch that it has led before: its process or its
	// store has restarted since. It stays idle until there is a new election, which it may win.
	NeedsEpoch bool

	LogID     uint64
	LogEpoch  uint32 // of the log's last batch
	End       int64  // of what is on disk
	Committed int64  // as far as this replica knows
	// Blank means that the log holds nothing but epoch records, so the replica will take on any master's log.
	Blank bool
	// Suspect means that the replica may lack bytes that it once acknowledged: its store is new, or was cut short
	// at damage. That lasts, through restarts, until it has caught up with a master or been made one.
	Suspect bool

	// Problem says why a master refuses writes, or why a follower is not following. It is empty if all is well.
	Problem string
	// MasterAddr is set on a follower while it is connected.
	MasterAddr string
	Followers  []Progress // on a master, by name
}

// Progress is how far one follower is.
type Progress struct {
	Node      string
	Addr      string // where it connected from
	Connected bool
	InSync    bool
	End       int64
	Lag       int64 // bytes behind the master
}
