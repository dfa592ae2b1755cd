package remoting

// Language is what a client says it is written in.
type Language uint8

// The languages that we name ourselves.
const (
	LanguageJava  Language = 0
	LanguageOther Language = 7
	LanguageGo    Language = 9
)

var languageNames = [...]string{
	"JAVA", "CPP", "DOTNET", "PYTHON", "DELPHI", "ERLANG", "RUBY", "OTHER", "HTTP", "GO", "PHP", "OMS", "RUST", "NODE_JS",
}

func (l Language) String() string {
	if int(l) >= len(languageNames) {
		l = LanguageOther
	}
	return languageNames[l]
}

// LanguageNamed is [LanguageOther] for a name that RocketMQ does not have.
func LanguageNamed(name []byte) Language {
	for l, known := range languageNames {
		if string(name) == known {
			return Language(l)
		}
	}
	return LanguageOther
}
