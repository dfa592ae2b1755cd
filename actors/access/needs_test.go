package access_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/apogee-mq/apogee/actors/access"
	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

// declaredCodes are the constants of package remoting that a comment calls requests. Some are served only in a cluster.
func declaredCodes(t *testing.T) map[int32]string {
	paths, err := filepath.Glob("../../messages/remoting/*.go")
	require.NoError(t, err)
	codes := map[int32]string{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		require.NoError(t, err)
		for _, declaration := range file.Decls {
			block, is := declaration.(*ast.GenDecl)
			if !is || block.Tok != token.CONST || !strings.HasPrefix(block.Doc.Text(), "Requests ") {
				continue
			}
			for _, spec := range block.Specs {
				constant := spec.(*ast.ValueSpec)
				code, err := strconv.ParseInt(constant.Values[0].(*ast.BasicLit).Value, 10, 32)
				require.NoError(t, err)
				codes[int32(code)] = constant.Names[0].Name
			}
		}
	}
	require.Greater(t, len(codes), 100)
	return codes
}

func TestEveryDeclaredRequestIsInTheTable(t *testing.T) {
	onlyToClients := []int32{
		remoting.CheckTransactionState, remoting.NotifyConsumerIDsChanged, remoting.ResetClientOffset, remoting.GetClientStatus, remoting.PushReplyMessage,
		remoting.NotifyUnsubscribeLite,
	}
	covered := append(access.Codes(), onlyToClients...)
	for code, name := range declaredCodes(t) {
		require.True(t, slices.Contains(covered, code), "%s (%d) is missing from the table in needs.go", name, code)
	}
}

func TestEveryServedRequestIsInTheTable(t *testing.T) {
	rig, covered := daemontest.Start(t, 1), access.Codes()
	for _, address := range []string{rig.Daemon.BrokerAddr().String(), rig.Daemon.NamesrvAddr().String()} {
		conn, err := client.Dial(t.Context(), address)
		require.NoError(t, err)
		defer conn.Close()
		var probes errgroup.Group
		probes.SetLimit(128)
		for _, span := range [][2]int32{{0, 10_000}, {200_000, 201_000}} {
			for code := span[0]; code < span[1]; code++ {
				if slices.Contains(covered, code) {
					continue
				}
				probes.Go(func() error {
					response, err := conn.Call(t.Context(), remoting.Command{Code: code})
					if err == nil && response.Code != remoting.RequestCodeNotSupported {
						t.Errorf("request %d is served, and missing from the table in needs.go", code)
					}
					return err
				})
			}
		}
		require.NoError(t, probes.Wait())
	}
}
