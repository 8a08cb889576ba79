
reload_units
# On an upgrade, dpkg passes the old version and rpm a count above 1.
case $1:${2:-} in
configure:?* | [2-9]:)
	if policy_allows restart; then
		for_each_manager change_if_packaged try-restart
	fi
	;;
esac
