package filter

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/apogee-mq/apogee/messages/remoting"
)

type tokenKind uint8

const (
	endToken    tokenKind = iota
	symbolToken           // an operator, or a keyword in upper case
	nameToken
	numberToken
	stringToken
)

type token struct {
	kind tokenKind
	text string
	at   int
}

var keywords = []string{"AND", "BETWEEN", "CONTAINS", "ENDSWITH", "FALSE", "IN", "IS", "NOT", "NULL", "OR", "STARTSWITH", "TRUE"}

// lexer holds the next token. After the first fault it is at the end, so that a parser checks once.
type lexer struct {
	source string
	end    int // of the token
	token
	err error
}

func (l *lexer) failAt(at int, problem string) {
	if l.err == nil {
		near := "at the end"
		if at < len(l.source) {
			near = fmt.Sprintf("near %.20q", l.source[at:])
		}
		l.err = remoting.Errorf(remoting.SubscriptionParseFailed, "SQL92 filter, position %d, %s: %s", utf8.RuneCountInString(l.source[:at])+1, near, problem)
	}
	l.end, l.token = len(l.source), token{at: len(l.source)}
}

func (l *lexer) advance() {
	l.skipBlanks()
	at, rest := l.end, l.source[l.end:]
	kind, size := scan(rest)
	l.token, l.end = token{kind, rest[:size], at}, at+size
	switch {
	case kind == endToken && strings.HasPrefix(rest, "'"):
		l.failAt(at, "the string has no closing quote")
	case kind == endToken && rest != "":
		l.failAt(at, "no expression has this character; write strings in single quotes, and <> for not equal")
	case kind == stringToken:
		l.text = strings.ReplaceAll(rest[1:size-1], "''", "'")
	case kind == nameToken:
		for _, keyword := range keywords {
			if strings.EqualFold(l.text, keyword) {
				l.kind, l.text = symbolToken, keyword
			}
		}
	}
}

func (l *lexer) skipBlanks() {
	rest := l.source[l.end:]
	for {
		rest = strings.TrimLeft(rest, " \t\r\n\f")
		if strings.HasPrefix(rest, "--") {
			rest = rest[span(rest, 0, func(c byte) bool { return c != '\n' && c != '\r' }):]
			continue
		}
		inside, isComment := strings.CutPrefix(rest, "/*")
		if !isComment {
			break
		}
		_, after, closed := strings.Cut(inside, "*/")
		if !closed {
			break
		}
		rest = after
	}
	l.end = len(l.source) - len(rest)
}

// scan measures the token that starts s. It gives endToken if there is none.
func scan(s string) (tokenKind, int) {
	switch {
	case s == "":
	case isDigit(s[0]) || s[0] == '.' && len(s) > 1 && isDigit(s[1]):
		size := span(s, 0, func(c byte) bool { return isNameByte(c) || c == '.' })
		if s[size-1]|0x20 == 'e' && size < len(s) && (s[size] == '+' || s[size] == '-') {
			size = span(s, size+1, isDigit)
		}
		return numberToken, size
	case isNameByte(s[0]):
		return nameToken, span(s, 0, isNameByte)
	case s[0] == '\'':
		for size := 1; size < len(s); size += 2 { // past a doubled quote
			size = span(s, size, func(c byte) bool { return c != '\'' })
			if size < len(s) && !strings.HasPrefix(s[size:], "''") {
				return stringToken, size + 1
			}
		}
	case strings.HasPrefix(s, "<>") || strings.HasPrefix(s, "<=") || strings.HasPrefix(s, ">="):
		return symbolToken, 2
	case strings.IndexByte("=<>(),+-", s[0]) >= 0:
		return symbolToken, 1
	}
	return endToken, 0
}

func span(s string, from int, in func(byte) bool) int {
	for from < len(s) && in(s[from]) {
		from++
	}
	return from
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func isNameByte(c byte) bool { return isDigit(c) || (c|0x20)-'a' < 26 || c == '_' || c == '$' }

// accept passes the next token if it is this operator or keyword.
func (l *lexer) accept(symbol string) bool {
	found := l.kind == symbolToken && l.text == symbol
	if found {
		l.advance()
	}
	return found
}

func (l *lexer) expect(symbol string) {
	if !l.accept(symbol) {
		l.failAt(l.at, "expected "+symbol)
	}
}
