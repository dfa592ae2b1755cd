// Package e2e tests the built binary with RocketMQ's Go client, and with raw frames where no client
// shows the behaviour. The fixtures are in package harness; the Java clients' suites are in java.
package e2e
