package mounts

import (
	"strings"
	"testing"
)

var filtered = []struct{ name, text, want string }{
	{".npmrc", "\ufeffignore-scripts=true\r\n//r.test/:_authToken=s3cr3t\r\n@compass:registry=https://token.test/@compass/\r\n",
		"\ufeffignore-scripts=true\r\n@compass:registry=https://token.test/@compass/\r\n"},
	{".npmrc", "tag=b (c\nkey=\"-----BEGIN PRIVATE KEY-----\ns3cr3t\n-----END PRIVATE KEY-----\"\n; _auth=s3cr3t\n  fund=false\notp=s3cr3t", "tag=b (c\n  fund=false\n"},
	{".npmrc", "registry=https://r.test/s3cr3t0123456789ab/me/\ngh=ghp_s3cr3t0123456789ab\nproxy=http://me:a\"s3cr3t@p.test\n", "registry=https://r.test/withheld/me/\n"},
	{"pip.conf", "[global]\nextra-index-url =\n  https://me:s3/cr@3t@a.test/simple\n  https://b.test/?k=s3cr3t\npassword =\n  s3cr3t\n\n  s3cr3t\nno-index = true\n",
		"[global]\nextra-index-url =\n  https://a.test/simple\n  https://b.test/\nno-index = true\n"},
	{"env", "GOPROXY=https://me:s3cr3t@a.test,https://s3cr3t@b.test|direct\nGOPRIVATE=a.test\n", "GOPROXY=https://a.test,https://b.test|direct\nGOPRIVATE=a.test\n"},
	{"config.toml", "env.A = 's3cr3t'\n[env]\nA = 's3cr3t'\n[registry]\ntoken = \"\"\"\n[s3cr3t]\n\"\"\"\nindex = \"sparse+https://s3cr3t@a.test/\"\nsecrets = [\n's3cr3t',\n]\n",
		"[registry]\nindex = \"sparse+https://a.test/\"\n"},
	{".bunfig.toml", "corp = { url = 'https://a.test', token = \"a,}\\\"s3cr3t\" }\nb = { password = ['a', 's3cr3t'] }\n", "corp = { url = 'https://a.test'}\n"},
	{".yarnrc.yml", "npmScopes:\n  a:\n    npmAuthIdent: me:s3cr3t\n    npmAuthToken: >\n      s3cr3t\nenableScripts: false\n",
		"npmScopes:\n  a:\n    npmAuthIdent: \"\"\n    npmAuthToken: \"\"\nenableScripts: false\n"},
	{".condarc", "channels:\n  - https://c.test/t/s3cr3t/main\n", "channels:\n  - https://c.test/t/withheld/main\n"},
	{"gradle.properties", "a.password=x\\\ns3cr3t\nrepoPwd=s3cr3t\nb=true\n", "b=true\n"},
	{"gitconfig", "[http]\n\textraHeader = s3cr3t\n\tsslVerify = true\n", "[http]\n\tsslVerify = true\n"},
	{"Rprofile.site", "options(a = 1)\nSys.setenv(\nA = 1,\nTOKEN = 's3cr3t'\n)\n", "options(a = 1)\n"},
	{"bin/activate", "deactivate () {\n    unset VIRTUAL_ENV\n}\nexport A_TOKEN=s3cr3t\n", "deactivate () {\n    unset VIRTUAL_ENV\n}\n"},
	{"state", "{\n\"token\":\n\"s3cr3t\"\n}\n", "{}\n"},
	{"settings.xml", "<s><servers><server><value>s3cr3t</value></server></servers><!-- <password>s3cr3t</password> --><url>https://s3cr3t@m.test</url><a.key>\ns3cr3t\n</a.key></s>",
		"<s><servers></servers><url>https://m.test</url></s>"},
	{"env", "GOPROXY=https://a.test/s3cr3t/go,direct\nGOFLAGS=-mod=mod -trimpath\n", "GOPROXY=https://a.test/withheld/go,direct\nGOFLAGS=-mod=mod -trimpath\n"},
	{".npmrc", "registry=https://r.test/123e4567-e89b-12d3-a456-426614174000/npm-virtual/\ndeploy=swordfish\nsave-prefix=~\nminimum-release-age=1440\nnew-switch=true\n",
		"registry=https://r.test/withheld/npm-virtual/\nsave-prefix=~\nminimum-release-age=1440\nnew-switch=true\n"},
	{"settings.xml", "<p><db.pw>swordfish</db.pw><db><![CDATA[swordfish]]></db><x><!-- a -->swordfish</x><mirrorOf>*</mirrorOf><id>corp</id></p>",
		"<p><db></db><x><!-- a --></x><mirrorOf>*</mirrorOf><id>corp</id></p>"},
	{"gradle.properties", "org.gradle.jvmargs=-Xmx2g -Dfile.encoding=UTF-8\nsystemProp.db=swordfish\nkotlin.daemon.jvmargs=-Ddb=swordfish\n", "org.gradle.jvmargs=-Xmx2g -Dfile.encoding=UTF-8\n"},
	{".condarc", "channels:\n  - conda-forge\nmine:\n  - swordfish\n", "channels:\n  - conda-forge\nmine:\n"},
	{"config.toml", "[tools]\nnode = 'lts'\n[vars]\ndb = 'swordfish'\n[build]\nrustflags = ['-C', 'link-arg=-fuse-ld=mold']\n", "[tools]\nnode = 'lts'\n[vars]\n[build]\nrustflags = ['-C', 'link-arg=-fuse-ld=mold']\n"},
	{".npmrc", "_\x00a\x00u\x00t\x00h\x00=s3cr3t", ""},
}

func TestWithoutCredentials(t *testing.T) {
	for _, c := range filtered {
		if got := WithoutCredentials(c.name, c.text); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
		if again := WithoutCredentials(c.name, c.want); again != c.want {
			t.Errorf("%s: the clean %q became %q", c.name, c.want, again)
		}
	}
}

func FuzzWithoutCredentials(f *testing.F) {
	for _, c := range filtered {
		f.Add(c.name, c.text)
	}
	f.Fuzz(func(t *testing.T, name, text string) {
		const token = "unguessable"
		if got := WithoutCredentials(name, text+"\n_authToken="+token+"\n"); strings.Contains(got, token) && !strings.Contains(text, token) {
			t.Fatalf("the text disguises a token after it: %q", got)
		}
	})
}

// Without these, the box would install what the host refuses, or ask another registry.
func TestGuardsAndPlainAddressesStay(t *testing.T) {
	for name, text := range map[string]string{
		".npmrc":            "registry=https://r.test/b2b-npm/k8s/i18n/design-tokens/\nallow-git=none\nverify-deps-before-run=install\n",
		".yarnrc.yml":       "npmMinimalAgeGate: 3d\nchecksumBehavior: throw\n",
		"pip.conf":          "[global]\nuploaded-prior-to = P3D\n",
		"bunfig.toml":       "[install.security]\nscanner = \"@corp/scanner\"\n",
		"config.toml":       "[build]\nrustflags = ['-C', 'panic=abort']\n",
		"env":               "GOAMD64=v3\nGOFIPS140=latest\n",
		"gradle.properties": "org.gradle.dependency.verification=strict\norg.gradle.jvmargs=-Xmx4g -Duser.timezone=UTC\nsystemProp.https.protocols=TLSv1.2\n",
	} {
		if got := WithoutCredentials(name, text); got != text {
			t.Errorf("%s: got %q of %q", name, got, text)
		}
	}
}
