package hasync

import (
	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// getHAStatus is what `mqadmin haStatus` asks.
const getHAStatus = 907

type haStatus struct {
	Master    bool           `json:"master"`
	End       int64          `json:"masterCommitLogMaxOffset"`
	InSync    int            `json:"inSyncSlaveNums"`
	Followers []haConnection `json:"haConnectionInfo"`
	Own       haClient       `json:"haClientRuntimeInfo"`
}

type haConnection struct {
	Addr   string `json:"addr"`
	End    int64  `json:"slaveAckOffset"`
	Lag    int64  `json:"diff"`
	InSync bool   `json:"inSync"`
}

type haClient struct {
	MasterAddr string `json:"masterAddr"`
	End        int64  `json:"maxOffset"`
	Committed  int64  `json:"masterFlushOffset"`
}

// Serve answers the tools' questions about a replica.
func Serve(front *frontend.Frontend, r *Replica) {
	front.Handle(func(*frontend.Request) (remoting.Command, error) {
		s := r.Status()
		reply := haStatus{Master: s.Role == replication.Master, Followers: []haConnection{}}
		if reply.Master {
			reply.End = s.End
		} else {
			reply.Own = haClient{MasterAddr: s.MasterAddr, End: s.End, Committed: s.Committed}
		}
		for _, f := range s.Followers {
			if f.Connected {
				reply.Followers = append(reply.Followers, haConnection{Addr: f.Addr, End: f.End, Lag: f.Lag, InSync: f.InSync})
			}
			if f.InSync {
				reply.InSync++
			}
		}
		return remoting.JSONBody(reply)
	}, getHAStatus)
}
