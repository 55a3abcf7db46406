"""Tables and lists: sniffing gives a spec, by which a strict parser then reads every line."""
