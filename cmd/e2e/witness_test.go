//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
)

func TestAWitnessProvesTheClusterSecret(t *testing.T) {
	s, secret := newSubnet(t), filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(secret, []byte("sixteen characters"), 0o600))
	s.start("namesrv", 3, "clusterSecretFile", secret)
	// Without the witness's vote, one node of three is no majority.
	node := s.start("serve", 1, "clusterSecretFile", secret, "minInSyncReplicas", "1")
	other := s.start("serve", 2, "clusterSecretFile", secret, "minInSyncReplicas", "1")
	nodes := masterFirst(t, node, other)
	nodes[0].Kill()
	harness.Await(t, "the survivor to take a change", func() bool {
		return harness.Dial(t, nodes[1].Broker).Ask(harness.TopicRequest("t", 1)).Err() == nil
	})
}
