"""Works out what other tools' records hold."""
