// Package porttest gives tests loopback ports that nothing else takes from them.
package porttest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Reserved is how many ports in a row [Reserve] gives.
const Reserved = 9

// The blocks end below 32768, where the ports begin that a kernel gives to connections and to listeners on port 0.
const (
	firstBlock = 20000
	blockSize  = Reserved + 1
	blocks     = 1200
)

// The blocks are taken in turn, so that a client which outlives its test does not find the next one's server.
var (
	origin = rand.IntN(blocks)
	taken  atomic.Int64
)

// Reserve returns the first of some ports that stay this test's own, also while nothing listens on them.
// Other processes keep off them because it holds the port just below.
func Reserve(t testing.TB) int {
	t.Helper()
	for range blocks {
		block := firstBlock + (origin+int(taken.Add(1)))%blocks*blockSize
		claim, err := listen(block)
		if err != nil {
			continue
		}
		if allFree(block + 1) {
			t.Cleanup(func() { _ = claim.Close() })
			return block + 1
		}
		_ = claim.Close()
	}
	require.FailNow(t, "no block of ports is free")
	return 0
}

// Addr is the address of one reserved port.
func Addr(t testing.TB) string {
	t.Helper()
	return fmt.Sprint("127.0.0.1:", Reserve(t))
}

// Listen opens any free port until the test ends.
func Listen(t testing.TB) *net.TCPListener {
	t.Helper()
	listener, err := listen(0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func allFree(first int) bool {
	for port := first; port < first+Reserved; port++ {
		listener, err := listen(port)
		if err != nil {
			return false
		}
		_ = listener.Close()
	}
	return true
}

func listen(port int) (*net.TCPListener, error) {
	return net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
}
