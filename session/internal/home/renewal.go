package home

import (
	"encoding/base64"
	"reflect"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/jsonc"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// maxNesting is how deep in a file a login may lie.
const maxNesting = 8

// A renewal changes tokens, and notes about them such as when they expire. These are the names of
// such members, in lower case and without "_". An API key is never renewed.
const (
	tokenNames = "token accesstoken refreshtoken idtoken access refresh"
	noteNames  = `expires expiresat expiresin expiry expirydate refreshtokenexpiresin refreshtokenexpiresat lastrefresh updatedat
		tokentype scope scopes subscriptiontype ratelimittier`
)

func isAmong(names, name string) bool {
	return slices.Contains(strings.Fields(names), strings.ReplaceAll(strings.ToLower(name), "_", ""))
}

// renew copies the renewals in an object of the box's to the host's, and reports
// whether there were any. Base is what both had before.
//
// The plain members of an object go back together or not at all, since a token is only
// good beside its own account and its own server. Nothing that the host lacks is added.
func (e *Entry) renew(path []string, base, host, box members) (renewed bool) {
	if base == nil || host == nil || box == nil || len(path) == maxNesting {
		return false
	}
	var changed, objects []string
	hasToken := false
	for _, name := range namesIn(base, box) {
		before, after := base[name], box[name]
		switch {
		case isObject(before) || before == nil && isObject(after):
			objects = append(objects, name)
		case reflect.DeepEqual(before, after):
		case !reflect.DeepEqual(before, host[name]):
			return false // the host has changed it too, perhaps to another account's
		case e.renews(append(slices.Clip(path), name), before, after):
			changed, hasToken = append(changed, name), hasToken || before != nil && !isAmong(noteNames, name)
		case repeatsToken(base, box, name):
			changed = append(changed, name)
		case isAccountOrServer(name, before, after) && (len(path) > 0 || len(e.tokensIn(path, base)) > 0):
			return false
		}
	}
	for _, name := range objects {
		inner := func(side members) members { object, _ := side[name].(members); return object }
		renewed = e.renew(append(slices.Clip(path), name), inner(base), inner(host), inner(box)) || renewed
	}
	// A login that the user has made on the host since then has other tokens.
	movedOn := slices.ContainsFunc(e.tokensIn(path, base), func(name string) bool { return !reflect.DeepEqual(base[name], host[name]) })
	if movedOn || !hasToken && !renewed {
		return renewed
	}
	for _, name := range changed {
		host[name] = box[name]
	}
	return true
}

// isUnknownFormat reports whether a file has only plain members, and none that is named
// as a token or a key. Any of them may be the token, and losing its renewal would log the user out.
func isUnknownFormat(file members) bool {
	return !slices.ContainsFunc(namesIn(file, nil), func(name string) bool {
		return isObject(file[name]) || isAmong(tokenNames, name) || strings.Contains(strings.ToLower(name), "key")
	})
}

// tokensIn returns the names of an object's tokens.
func (e *Entry) tokensIn(path []string, object members) []string {
	return slices.DeleteFunc(namesIn(object, nil), func(name string) bool {
		return isObject(object[name]) || isAmong(noteNames, name) || !e.isRenewable(append(slices.Clip(path), name))
	})
}

func (e *Entry) isRenewable(path []string) bool {
	if name := path[len(path)-1]; len(e.Return) == 0 {
		return isAmong(tokenNames, name) || isAmong(noteNames, name)
	}
	return slices.ContainsFunc(e.Return, func(pattern []string) bool {
		return slices.EqualFunc(pattern, path, func(want, name string) bool { return want == "*" || want == name })
	})
}

// renews reports whether a renewal could have changed a member's value from before to after.
func (e *Entry) renews(path []string, before, after any) bool {
	name := path[len(path)-1]
	items, isList := after.([]any)
	if !isList {
		items = []any{after, before} // the box may neither add an address nor replace one
	}
	for _, item := range items {
		if text, _ := item.(string); !inert(name, item) || slices.Contains(e.Refuse, text) {
			return false
		}
	}
	if !e.isRenewable(path) || isAmong(noteNames, name) {
		return e.isRenewable(path)
	}
	return before == nil || reflect.TypeOf(before) == reflect.TypeOf(after) && before != "" && after != "" && reflect.DeepEqual(ownerOf(before), ownerOf(after))
}

// isAccountOrServer reports whether a change beside a token could make it another login.
// To refuse a true renewal would log the user out. So two changes pass: a server may leave out the
// refresh token, and a newer agent may add a note, which stays in the box.
func isAccountOrServer(name string, before, after any) bool {
	if before != nil {
		return after != nil || !isAmong("refresh refreshtoken", name)
	}
	has := func(word string) bool { return strings.Contains(strings.ToLower(name), word) }
	return !inert(name, after) || slices.ContainsFunc(strings.Fields("url host endpoint account user email org key token"), has)
}

// repeatsToken reports whether a member is, before and after, the token of a login
// beneath it. Crush repeats its access token as the API key.
func repeatsToken(base, box members, name string) bool {
	before, _ := base["oauth"].(members)
	after, _ := box["oauth"].(members)
	_, isText := base[name].(string)
	return isText && reflect.DeepEqual(base[name], before["access_token"]) && reflect.DeepEqual(box[name], after["access_token"])
}

// ownerOf returns whose token a JWT says that it is, or nil for any other value. Only
// the server can check that, so it stops a swap, and not a forgery.
func ownerOf(token any) []any {
	text, _ := token.(string)
	parts := strings.Split(text, ".")
	if len(parts) != 3 {
		return nil
	}
	payload, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "=")) // then it has no claims
	claims := parseMembers(payload)
	if claims == nil {
		return nil
	}
	return []any{claims["iss"], claims["sub"], claims["email"]}
}

// inert reports whether a value can be neither a command nor a server's address.
// Agents run a key that starts with "!", expand $(...) and backticks, and take
// their server from a token that holds a URL.
func inert(name string, value any) bool {
	switch value := value.(type) {
	case members, []any:
		return false
	case string:
		command := strings.HasPrefix(strings.TrimSpace(value), "!") || strings.ContainsAny(value, "$`\n")
		isScope := name == "scope" || name == "scopes" // OAuth's scopes may be URLs, which nothing connects to
		address := strings.Contains(value, "://") && !isScope || strings.Contains(value, "proxy-ep=")
		return !command && !address
	}
	return true
}

// otherAccount reports whether the agent in the box has noted another account than the host's.
func (c *Copy) otherAccount() bool {
	var ids [2]string
	for i, path := range c.account {
		file, _ := safefs.ReadFile(safefs.Cwd, path, maxCopy) // without the file, nothing is known
		leadsThere := func(keys []string) bool {
			return len(keys) < len(c.Account) && slices.Equal(keys, c.Account[1:1+len(keys)])
		}
		_ = jsonc.Walk(file.Data, leadsThere, func(_ []string, _ int, text string) { ids[i] = text })
	}
	return ids[0] != "" && ids[1] != "" && ids[0] != ids[1]
}

// addOwnLogins adds to shown the objects that the box has made, such as its login to one more provider.
func addOwnLogins(shown, base, host, box members) {
	for name, value := range box {
		inner := func(side members) members { object, _ := side[name].(members); return object }
		switch {
		case !isObject(value) || base == nil:
		case base[name] == nil && host[name] == nil:
			shown[name] = value
		case inner(shown) != nil:
			addOwnLogins(inner(shown), inner(base), inner(host), inner(box))
		}
	}
}
