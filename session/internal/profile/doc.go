// Package profile describes agents as data. The built-in ones are TOML files with the
// same keys as a [profiles.NAME] table in the user's config. docs/profiles.md lists those keys.
package profile
