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

// Filter is a compiled expression. It is safe for concurrent use. A nil Filter wants everything.
type Filter interface {
	// MayMatch rules messages out by the index alone.
	MayMatch(tagHash uint16) bool
	Matches(record.Properties) bool
}

// Compile reads an expression. An empty type means tags.
func Compile(expressionType, expression string) (Filter, error) {
	if expressionType == "" || expressionType == TypeTag {
		return compileTags(expression)
	}
	return nil, remoting.Errorf(remoting.SubscriptionParseFailed, "filters of type %.40q are not supported", expressionType)
}
