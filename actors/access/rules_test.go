package access_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/access"
	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

var (
	admin   = auth.Credentials{User: "admin", Password: "admin-secret"}
	request = daemontest.Request
	send    = daemontest.SendRequest
)

// guarded is a daemon with access control, and the topics ours and theirs.
type guarded struct {
	*daemontest.Rig
	t *testing.T
}

func startGuarded(t *testing.T, changes ...func(*settings.Config)) guarded {
	g := guarded{daemontest.Start(t, 1, append([]func(*settings.Config){func(c *settings.Config) {
		c.AuthenticationEnabled, c.AuthorizationEnabled, c.InitialUser = true, true, admin
	}}, changes...)...), t}
	for _, topic := range []string{"ours", "theirs"} {
		g.Do(admin.Sign(request(remoting.UpdateTopic, "topic", topic, "readQueueNums", 1, "writeQueueNums", 1, "perm", 6)))
	}
	return g
}

func withBody(request remoting.Command, format string, args ...any) remoting.Command {
	request.Body = fmt.Appendf(nil, format, args...)
	return request
}

// user makes a Normal user that is allowed grants such as "Pub Topic:ours".
func (g guarded) user(name string, grants ...string) auth.Credentials {
	g.Do(admin.Sign(withBody(request(remoting.CreateUser, "username", name), `{"password":"%s-secret"}`, name)))
	for _, grant := range grants {
		g.grant(name, grant)
	}
	return auth.Credentials{User: name, Password: name + "-secret"}
}

func (g guarded) grant(name, grant string) {
	action, resource, _ := strings.Cut(grant, " ")
	g.Do(admin.Sign(withBody(request(remoting.CreateACL, "subject", "User:"+name),
		`{"policies":[{"entries":[{"resource":%q,"actions":[%q],"decision":"Allow"}]}]}`, resource, action)))
}

func (g guarded) refuses(cause string, r remoting.Command) {
	g.t.Helper()
	response := g.Ask(r)
	require.ErrorContains(g.t, response.Err(), cause, "request %d %v %s", r.Code, r.Fields, r.Body)
}

// stored sends as admin, and returns the message's offset id and position.
func (g guarded) stored(r remoting.Command) (string, int64) {
	id := string(g.Do(admin.Sign(r)).Fields.Get("msgId"))
	_, position, err := record.ParseID(id)
	require.NoError(g.t, err)
	return id, position
}

func TestNoRequestPassesUnsignedOrWithoutARule(t *testing.T) {
	g := startGuarded(t)
	nobody := g.user("nobody")
	id, position := g.stored(send("theirs", 0, "private"))
	const body = `{"clientID":"c","consumerDataSet":[{"groupName":"g"}],"acks":[{"c":"g"}],"topicList":["t"],"groupNameList":["g"],
		"topicConfigList":[{"topicName":"t"}],"groupConfigList":[{"groupName":"g"}]}`
	ofNameServer, guesser := 0, g.Dial()
	for _, code := range append(access.Codes(), 9999) {
		r := withBody(request(code, "topic", "theirs", "consumerGroup", "g", "offset", position, "commitLogOffset", position, "msgId", id), body)
		if code == remoting.RelayGRPC {
			continue // it carries a signature of another kind, and package grpcfront tests it
		}
		if g.Ask(r).Code == remoting.RequestCodeNotSupported {
			ofNameServer++
			continue
		}
		g.refuses(auth.RemarkUnsigned, r)
		for _, wrong := range []auth.Credentials{{User: "admin", Password: "guess"}, {User: "stranger"}} {
			response, err := guesser.Call(t.Context(), wrong.Sign(r))
			require.NoError(t, err)
			require.Regexp(t, "with that password|too many wrong", response.Err(), "request %d", code)
		}
		g.refuses("has no permission", nobody.Sign(r))
	}
	require.Equal(t, 8, ofNameServer, "the requests that are open to anyone")
}

func TestOneForeignNameAnywhereRefusesTheRequest(t *testing.T) {
	g := startGuarded(t)
	shop := g.user("shop", "All Topic:ours", "All Group:ours")
	padding := strings.Repeat(" ", 8<<10) // takes the check off the event loop
	for _, build := range []func(name string) remoting.Command{
		func(n string) remoting.Command { return send(n, 0, "x") },
		func(n string) remoting.Command { return send(remoting.RetryPrefix+n, 0, "x") },
		func(n string) remoting.Command {
			return withBody(request(remoting.SendMessageV2, "topic", "ours", "b", n), "x")
		},
		func(n string) remoting.Command {
			return withBody(request(remoting.SendMessage, "b", "ours", "topic", n), "x")
		},
		func(n string) remoting.Command {
			return request(remoting.PullMessage, "consumerGroup", n, "topic", "ours")
		},
		func(n string) remoting.Command {
			return request(remoting.PopMessage, "consumerGroup", "ours", "topic", n)
		},
		func(n string) remoting.Command {
			return request(remoting.PullMessage, "consumerGroup", "ours", "topic", remoting.RetryPrefix+n)
		},
		func(n string) remoting.Command {
			return request(remoting.GetConsumeStats, "consumerGroup", "ours", "topic", "ours", "topicList", "ours;"+n)
		},
		func(n string) remoting.Command {
			return request(remoting.CloneGroupOffset, "srcGroup", "ours", "destGroup", n, "topic", "ours")
		},
		func(n string) remoting.Command {
			return withBody(request(remoting.Heartbeat), `{"clientID":"c","consumerDataSet":[{"groupName":"ours","subscriptionDataSet":[{"topic":%q}]}]}%s`, n, padding)
		},
		func(n string) remoting.Command {
			return withBody(request(remoting.LockQueues), `{"clientId":"c","consumerGroup":"ours","mqSet":[{"topic":"ours"},{"topic":%q}]}`, n)
		},
		func(n string) remoting.Command {
			return withBody(request(remoting.UpdateGroup), `{"groupName":"ours","GROUPNAME":%q}`, n)
		},
		func(n string) remoting.Command {
			return withBody(request(remoting.BatchAckMessage), `{"acks":[{"c":"ours","t":"ours"},{"c":%q,"t":"ours"}]}`, n)
		},
		func(n string) remoting.Command {
			return withBody(request(remoting.DeleteTopicList), `{"topicList":["ours",%q]}`, n)
		},
	} {
		g.refuses("has no permission", shop.Sign(build("theirs")))
		allowed := g.Ask(shop.Sign(build("ours")))
		require.NotEqual(t, int32(remoting.NoPermission), allowed.Code, "%s", allowed.Remark)
	}
}

func halfMessage(topic string) remoting.Command {
	half := send(topic, 0, "half", "TRAN_MSG", "true", "PGROUP", "rig")
	half.Fields["sysFlag"] = fmt.Sprint(record.FlagPrepared)
	return half
}

func TestAPositionIsJudgedByTheTopicThatIsThere(t *testing.T) {
	g := startGuarded(t)
	shop := g.user("shop", "All Topic:ours", "All Group:ours")
	requestsFor := func(topic string) []remoting.Command {
		id, position := g.stored(send(topic, 0, "body"))
		halfID, half := g.stored(halfMessage(topic))
		return []remoting.Command{
			request(remoting.ViewMessageByID, "offset", position),
			request(remoting.ViewMessageByID, "offset", half),
			request(remoting.ConsumerSendBack, "offset", position, "group", "ours", "originTopic", "ours", "delayLevel", 0),
			request(remoting.EndTransaction, "commitLogOffset", half, "topic", "ours", "producerGroup", "rig", "commitOrRollback", record.FlagCommitted),
			request(remoting.ResumeCheckHalfMessage, "msgId", halfID, "topic", "ours"),
			request(remoting.ConsumeMessageDirectly, "msgId", id, "consumerGroup", "ours", "clientId", "c"),
		}
	}
	for _, r := range requestsFor("theirs") {
		g.refuses("on the topic of the message at log position", shop.Sign(r))
	}
	ours := requestsFor("ours")
	for _, r := range ours[:4] {
		g.Do(shop.Sign(r))
	}
	for _, r := range ours[4:] { // which find nothing to resume and no consumer
		require.NotEqual(t, int32(remoting.NoPermission), g.Ask(shop.Sign(r)).Code)
	}
	g.refuses("there is no message", shop.Sign(request(remoting.ViewMessageByID, "offset", 1<<40)))
}

func TestHalfMessagesAreShownOnlyToThoseWhoMayEndThem(t *testing.T) {
	g := startGuarded(t, func(c *settings.Config) {
		c.TransactionTimeout, c.TransactionCheckInterval, c.TransactionCheckMax = 10*time.Millisecond, 20*time.Millisecond, 1000
	})
	socket, err := net.Dial("tcp", g.Daemon.BrokerAddr().String())
	require.NoError(t, err)
	defer socket.Close()
	require.NoError(t, socket.SetDeadline(time.Now().Add(daemontest.Patience)))
	heartbeat := withBody(request(remoting.Heartbeat), `{"clientID":"c","producerDataSet":[{"groupName":"rig"}]}`)
	_, err = socket.Write(g.user("shop", "Pub Topic:ours").Sign(heartbeat).Append(nil, remoting.Head{}))
	require.NoError(t, err)
	g.stored(halfMessage("theirs"))
	g.stored(halfMessage("ours"))
	for frames, checks := client.NewFrameReader(socket), 0; checks < 1; {
		frame, err := frames.Next()
		require.NoError(t, err)
		if !frame.IsResponse() {
			require.Equal(t, "ours", string(frame.Fields.Get("topic")))
			checks++
		}
	}
}

func TestChangesCountAtOnceOnAnOpenConnection(t *testing.T) {
	g := startGuarded(t)
	shop := g.user("shop", "Pub Topic:ours")
	other, sale := g.Dial(), shop.Sign(send("ours", 0, "x"))
	change := func(r remoting.Command) {
		response, err := other.Call(t.Context(), admin.Sign(r))
		require.NoError(t, err)
		require.NoError(t, response.Err())
	}
	update := request(remoting.UpdateUser, "username", "shop")
	g.Do(sale)
	change(withBody(update, `{"userStatus":"disable"}`))
	g.refuses("is disabled", sale)
	change(withBody(update, `{"userStatus":"enable"}`))
	g.Do(sale)
	change(request(remoting.DeleteACL, "subject", "User:shop", "resource", "Topic:ours"))
	g.refuses("has no permission for Pub", sale)
	change(withBody(update, `{"userType":"Super"}`))
	g.Do(sale)
	change(withBody(update, `{"password":"new"}`))
	g.refuses("with that password", sale)
}

func TestUsersAndRulesSurviveAPowerLossAndASnapshot(t *testing.T) {
	g := startGuarded(t)
	shop, gone := g.user("shop", "Pub Topic:ou*"), g.user("gone", "All *")
	g.Do(admin.Sign(withBody(request(remoting.UpdateACL), `{"subject":"User:shop","policies":[{"policyType":"Default","entries":
		[{"resource":"Group:*","actions":["Sub","Get"],"sourceIps":["192.0.2.0/24","::1"],"decision":"Deny"}]}]}`)))
	g.Do(admin.Sign(request(remoting.DeleteUser, "username", "gone")))
	rules := string(g.Do(admin.Sign(request(remoting.ListACLs))).Body)
	require.Contains(t, rules, `"sourceIps":["192.0.2.0/24","::1"]`)
	g.Do(admin.Sign(withBody(request(remoting.UpdateUser, "username", "admin"), `{"password":"rotated"}`)))
	for _, restart := range []func(){g.PowerLoss, g.Restart} {
		restart()
		g.Do(shop.Sign(send("ours", 0, "x")))
		g.refuses("with that password", gone.Sign(send("ours", 0, "x")))
		g.refuses("with that password", admin.Sign(request(remoting.ListACLs)))
		require.JSONEq(t, rules, string(g.Do(auth.Credentials{User: "admin", Password: "rotated"}.Sign(request(remoting.ListACLs))).Body))
	}
}

func TestNobodyCanLockEverybodyOut(t *testing.T) {
	g := startGuarded(t)
	g.refuses("initAuthenticationUser", admin.Sign(request(remoting.DeleteUser, "username", "admin")))
	g.Config.InitialUser = auth.Credentials{}
	g.Restart()
	g.refuses("last Super user", admin.Sign(request(remoting.DeleteUser, "username", "admin")))
	g.refuses("last Super user", admin.Sign(withBody(request(remoting.UpdateUser, "username", "admin"), `{"userStatus":"disable"}`)))
	g.refuses("exists already", admin.Sign(withBody(request(remoting.CreateUser, "username", "admin"), `{"password":"x"}`)))
}

func TestNoReplyHoldsAPassword(t *testing.T) {
	g := startGuarded(t, func(c *settings.Config) { c.InnerUser = auth.Credentials{User: "inner", Password: "inner-secret"} })
	g.user("shop")
	for _, code := range []int32{remoting.ListUsers, remoting.GetUser, remoting.GetBrokerConfig} {
		require.NotContains(t, string(g.Do(admin.Sign(request(code, "username", "shop"))).Body), "-secret")
	}
	var users []auth.UserInfo
	require.NoError(t, json.Unmarshal(g.Do(admin.Sign(request(remoting.ListUsers))).Body, &users))
	require.True(t, slices.EqualFunc(users, []string{"admin", "inner", "shop"}, func(u auth.UserInfo, name string) bool { return u.Name == name }), users)
	g.refuses("change it there", admin.Sign(withBody(request(remoting.UpdateUser, "username", "inner"), `{"password":"x"}`)))
}

func TestAuthenticationAloneKeepsUsersFromChangingUsers(t *testing.T) {
	g := startGuarded(t, func(c *settings.Config) { c.AuthorizationEnabled = false })
	shop := g.user("shop")
	g.Do(shop.Sign(send("theirs", 0, "x")))
	g.refuses("Super users", shop.Sign(withBody(request(remoting.UpdateUser, "username", "admin"), `{"password":"x"}`)))
}

func TestAWhitelistedRequestCannotBorrowAName(t *testing.T) {
	g := startGuarded(t, func(c *settings.Config) {
		c.AuthenticationWhitelist = []int32{remoting.SendMessage, remoting.GetMaxOffset}
		c.AuthorizationWhitelist = []int32{remoting.GetMaxOffset, remoting.GetMinOffset}
	})
	g.Do(request(remoting.GetMaxOffset, "topic", "theirs", "queueId", 0))
	lowest := request(remoting.GetMinOffset, "topic", "theirs", "queueId", 0)
	g.refuses(auth.RemarkUnsigned, lowest)
	shop := g.user("shop", "Pub Topic:ours")
	g.Do(shop.Sign(lowest))
	g.Do(shop.Sign(send("ours", 0, "x")))
	g.refuses("has no permission", auth.Credentials{User: "shop", Password: "guess"}.Sign(send("ours", 0, "x")))
}

func TestGuessersAreCutOffWhileUsersCarryOn(t *testing.T) {
	g := startGuarded(t)
	shop, guesser := g.user("shop", "Pub Topic:ours"), g.Dial()
	g.Await("the connection's guesses to run out", func() bool {
		response, err := guesser.Call(t.Context(), auth.Credentials{User: "shop", Password: "guess"}.Sign(send("ours", 0, "x")))
		require.NoError(t, err)
		return string(response.Remark) == auth.ErrTooManyGuesses.Error()
	})
	g.Do(shop.Sign(send("ours", 0, "x")))

	g.Await("the address's guesses to run out", func() bool {
		status, _ := g.Get("/metrics", func(r *http.Request) { r.SetBasicAuth("stranger", "guess") })
		return status == http.StatusTooManyRequests
	})
	response, err := g.Dial().Call(t.Context(), shop.Sign(send("ours", 0, "x")))
	require.NoError(t, err)
	require.NoError(t, response.Err())
}
