
case $1 in
remove | 0) reload_units ;;
esac
