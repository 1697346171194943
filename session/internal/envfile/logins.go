package envfile

import (
	"regexp"
	"sync"

	"github.com/nsbox/nsbox/mounts/secret"
)

// loginFiles are the files in which tools keep their logins, and whether each has settings too.
var loginFiles = map[string]bool{".npmrc": true, ".yarnrc.yml": true, ".pypirc": true, ".netrc": false, ".git-credentials": false}

// fromVariable matches a line such as _authToken=${NPM_TOKEN}, which holds no secret itself.
var fromVariable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^[^=@#;"\n]*[=:] *"?\$\{\w+[?-]?\}"? *$`)
})

// maskLogins filters such a file as its namesake in the home folder is filtered.
func maskLogins(name string, content []byte) File {
	text := plainText(content)
	if !loginFiles[name] {
		return File{Content: content, Masked: Header, Secret: text != "" && text != Header}
	}
	// The filter also drops settings that it does not know. Those alone are no reason to mask a project's own file.
	rest := fromVariable().ReplaceAllString(text, "")
	hasLogin := secret.HoldsCredential(rest) && secret.WithoutCredentials(name, rest) != rest
	return File{Content: content, Masked: Header + secret.WithoutCredentials(name, text), Secret: hasLogin}
}
