package netio

import (
	"bytes"
	"crypto/tls"
	"errors"
	"slices"
)

// errGRPC is how a handshake ends whose client offers HTTP/2. Remoting's clients offer no protocol.
var errGRPC = errors.New("the client offers HTTP/2")

func beginsHTTP2(data []byte) bool { return bytes.HasPrefix(data, []byte("PRI * HTTP/2")) }

func refusingHTTP2(config *tls.Config) *tls.Config {
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		switch {
		case slices.Contains(hello.SupportedProtos, "h2"):
			return nil, errGRPC
		case config.GetConfigForClient != nil:
			return config.GetConfigForClient(hello)
		}
		return config, nil
	}}
}

func (c *Conn) faultOfGRPC() string {
	return "it seems to be a gRPC client, and this port speaks Remoting: " + c.server.cfg.GRPCAdvice
}
