// Package filter decides which messages a subscription wants.
package filter

import (
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// The languages of expressions.
const (
	TypeTag   = "TAG"
	TypeSQL92 = "SQL92"
)

// MaxExpressionSize bounds the work that one subscription adds to each message.
const MaxExpressionSize = 64 << 10

// Filter is a compiled expression. It is safe for concurrent use. A nil Filter wants everything.
type Filter interface {
	// Indexed tells whether MayMatch does nearly all the work.
	Indexed() bool
	// MayMatch rules messages out by the index alone.
	MayMatch(tagHash uint16) bool
	Matches(record.Properties) bool
}

// Compile reads an expression. An empty type means tags.
func Compile(expressionType, expression string) (Filter, error) {
	switch {
	case len(expression) > MaxExpressionSize:
		return nil, remoting.Errorf(remoting.SubscriptionParseFailed, "the filter takes %d bytes, over the limit of %d bytes", len(expression), MaxExpressionSize)
	case expressionType == "" || expressionType == TypeTag:
		return compileTags(expression)
	case expressionType == TypeSQL92:
		return compileSQL(expression)
	}
	return nil, remoting.Errorf(remoting.SubscriptionParseFailed, "filters of type %.40q are not supported", expressionType)
}
