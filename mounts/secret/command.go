package secret

import (
	"path"
	"slices"
	"strings"
)

// secretLeads are the words after which a command's next word counts as a secret.
var secretLeads = []string{"token", "secret", "password", "passwd", "passphrase", "apikey", "basic", "sshpass"}

// HarmlessCommand is a stricter [HarmlessText], for an alias or a function. People
// type short passwords there, and little is lost with one alias.
func HarmlessCommand(text string) bool {
	words := append(splitWords(text), "")
	for i, word := range words[:len(words)-1] {
		name, _, assigns := strings.Cut(word, "=")
		parts := runs(strings.ToLower(WithoutReferences(name)))
		lead := slices.IndexFunc(parts, func(part string) bool { return slices.Contains(secretLeads, part) })
		switch { // as in "token WORD", "--password WORD" and "token:WORD"
		case lead < 0 || assigns || strings.ContainsAny(word, "/("):
		case lead < len(parts)-1 && !strings.HasPrefix(word, "-"), isLiteral(words[i+1]), word == "sshpass":
			return false
		}
	}
	for _, command := range commandsIn(text) {
		for i := 1; i < len(command); i++ {
			if IsPassword(command[:i], command[i]) {
				return false
			}
		}
	}
	return HarmlessText(text)
}

// commandsIn returns the words of each simple command in text.
func commandsIn(text string) (commands [][]string) {
	ends := func(r rune) bool { return strings.ContainsRune("\n;|&", r) }
	for command := range strings.FieldsFuncSeq(strings.ReplaceAll(text, "\\\n", " "), ends) {
		commands = append(commands, splitWords(command))
	}
	return commands
}

// otherUses are the programs for which -p and -P are known not to take a password.
const otherUses = `mkdir rmdir cp install tar rsync scp ls cd pwd du df mktemp grep egrep rg ps pgrep pkill top htop lsof strace
	read print type command declare typeset hash compgen complete history git tig diff patch cargo tsc pytest make cmake
	vim nvim tmux screen bat journalctl systemctl iptables nix-shell conda mvn gradle gradlew claude codex gemini`

// launchers are like otherUses, but only up to the name of the program that they start.
const launchers = "npx uvx uv compose docker-compose xargs"

// IsPassword reports whether a word of a command stands where a password may, given the
// words before it. That is so after -p and -P, unless the word is a port or the program is
// known to mean something else, and in mysql -pWORD, redis-cli -a WORD and curl -u NAME:WORD.
func IsPassword(before []string, word string) bool {
	const maxBefore = 32 // keeps the work for a long command linear
	if before = before[max(0, len(before)-maxBefore):]; len(before) == 0 {
		return false
	}
	logsIn := func() bool {
		return containsAny(strings.Join(before, " "), []string{"mysql", "maria", "mongo", "login", "redis"})
	}
	if attached, ok := strings.CutPrefix(word, "-p"); ok {
		return isLiteral(attached) && logsIn()
	}
	switch before[len(before)-1] {
	case "-p", "-P":
		return isLiteral(word) && !isPort(word) && (logsIn() || !hasOtherUse(before))
	case "-a":
		return isLiteral(word) && !isPort(word) && logsIn()
	case "-u", "--user":
		_, password, _ := strings.Cut(word, ":")
		return isLiteral(password) && !isNumber(password)
	}
	return false
}

// hasOtherUse reports whether the option that ends a command belongs to one of [otherUses] or [launchers].
func hasOtherUse(command []string) (launches bool) {
	for i, word := range command {
		if strings.HasPrefix(word, "-") {
			continue
		}
		program := path.Base(word[strings.LastIndexAny(word, "(!=$")+1:])
		isValue := i > 0 && strings.HasPrefix(command[i-1], "-") // as in -u git
		if !isValue && slices.Contains(strings.Fields(otherUses), program) {
			return true
		}
		launches = slices.Contains(strings.Fields(launchers), program) || launches && isValue && command[i-1] != "-y"
	}
	return launches
}

// isPort reports whether a word is a port, or several as in 127.0.0.1:8080:80/tcp or 8080:$PORT.
func isPort(word string) bool {
	const portDigits = 5
	return !slices.ContainsFunc(runs(WithoutReferences(word)), func(run string) bool {
		return (!isNumber(run) || len(run) > portDigits) && run != "tcp" && run != "udp"
	})
}

// feedsPassword reports whether text has a command that reads a password from its input, as
// sudo -S and docker login --password-stdin do, and a word that echo, printf or <<< could feed it.
func feedsPassword(text string) bool {
	if !strings.Contains(text, "|") && !strings.Contains(text, "<<<") {
		return false
	}
	echoes := false
	for _, command := range commandsIn(strings.ReplaceAll(text, "<<<", " echo ")) {
		echoed := echoes // by the command before
		at := slices.IndexFunc(command, func(word string) bool { return strings.HasSuffix(word, "echo") || strings.HasSuffix(word, "printf") })
		// The n is what is left of a format's \n.
		echoes = at >= 0 && slices.ContainsFunc(command[at+1:], func(word string) bool { return isLiteral(word) && word != "n" })
		if (echoed || echoes) && readsPassword(command) {
			return true
		}
	}
	return false
}

// readsPassword reports whether a command takes a password from its standard input.
func readsPassword(command []string) bool {
	inSudo := false // among sudo's own options
	for i, word := range command {
		isOption := strings.HasPrefix(word, "-")
		name, fromInput := strings.CutSuffix(word, "-stdin")
		if inSudo && isOption && (strings.Contains(word, "S") || fromInput) || fromInput && Named(name) || word == "--with-token" {
			return true
		}
		inSudo = path.Base(word) == "sudo" || inSudo && (isOption || command[i-1] == "-u")
	}
	return false
}
