package controller

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strconv"

	"github.com/apogee-mq/apogee/cluster/replication"
)

// PortDistance is how far above its name server's port a peer listens for the controller's traffic.
const PortDistance = 2

const (
	purpose        = "controller"
	maxMessageSize = 4 << 20
)

// Network is how one node meets the others. A peer is named by the host and port of its name server.
type Network struct {
	Local  netip.Addr // connections leave from it, unless it is unspecified
	Secret string
}

// request is the first message on a connection, and every later one unless it hands the connection to Raft.
// One field is set.
type request struct {
	Raft     string    `json:",omitempty"` // the id of the member that is meant
	Hello    *hello    `json:",omitempty"`
	Report   *Report   `json:",omitempty"`
	Propose  *proposal `json:",omitempty"`
	Transfer *handover `json:",omitempty"`
	Remove   string    `json:",omitempty"`
	Status   bool      `json:",omitempty"`
}

type proposal struct {
	Group   string
	Epoch   uint32
	Version uint64
	InSync  []string
}

type handover struct {
	From Report
	To   string
}

type response struct {
	Error     string          `json:",omitempty"`
	NotLeader bool            `json:",omitempty"` // so nothing was done
	Body      json.RawMessage `json:",omitempty"`
}

// View is a member's answer to a report.
type View struct {
	Peers []string // the controller's members
	// Leading is set if the member is the leader. Only then does the rest count.
	Leading     bool
	Group       Group
	Serving     bool   // the group's master takes writes
	Problem     string // why it does not, or why this member knows of no leader
	NameServers []string
}

func (n Network) dial(ctx context.Context, peer string) (net.Conn, error) {
	host, port, err := splitPeer(peer)
	if err != nil {
		return nil, err
	}
	var dialer net.Dialer
	if n.Local.IsValid() && !n.Local.IsUnspecified() {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(n.Local, 0))
	}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return nil, err
	}
	if err := within(ctx, conn, func() error { return replication.Authenticate(conn, replication.Dialer, purpose, n.Secret) }); err != nil {
		return nil, fmt.Errorf("greeting %s: %w", conn.RemoteAddr(), err)
	}
	return conn, nil
}

// within closes the connection if talk fails or outlasts the context.
func within(ctx context.Context, conn net.Conn, talk func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := talk()
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
	}
	return err
}

// splitPeer gives the host and port of a peer's controller.
func splitPeer(peer string) (host string, port int, err error) {
	host, digits, err := net.SplitHostPort(peer)
	if err == nil {
		port, err = strconv.Atoi(digits)
	}
	return host, port + PortDistance, err
}

// write sends JSON after its length.
func write(w io.Writer, message any) error {
	data, err := json.Marshal(message)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))
	}
	return err
}

// read takes no byte beyond the message.
func read(r io.Reader, message any) error {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > maxMessageSize {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", size, maxMessageSize)
	}
	data, err := io.ReadAll(io.LimitReader(r, int64(size)))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, message)
}
