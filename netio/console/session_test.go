package console

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/auth"
)

func TestTicketOpensOnlyWhereItWasIssuedAndOnlyForItsLife(t *testing.T) {
	issuer, now, user := newTickets(), time.Now(), auth.Credentials{User: "shop", Password: "secret"}
	ticket, err := issuer.issue(user, now)
	require.NoError(t, err)
	require.Equal(t, user, issuer.open(ticket, now.Add(TicketLife-time.Second)))
	require.Zero(t, issuer.open(ticket, now.Add(TicketLife+time.Second)))
	require.Zero(t, newTickets().open(ticket, now))
	require.Zero(t, issuer.open("", now))
}
